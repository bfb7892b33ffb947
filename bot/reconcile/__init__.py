"""Makes the forge match the policy: observe, plan (a pure function), apply."""

"""The desk: pages for leads and auditors. They use the same operations and gate as the API."""

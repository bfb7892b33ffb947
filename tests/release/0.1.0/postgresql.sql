SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE FUNCTION public.ledger_refuse() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'the ledger is append-only'; END $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.accounts (
    login text NOT NULL,
    agent text NOT NULL,
    user_id bigint,
    nonce text,
    confined boolean NOT NULL,
    locked boolean NOT NULL
);

CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);

CREATE TABLE public.anchor (
    id integer NOT NULL,
    repo_id bigint NOT NULL,
    branch text NOT NULL,
    salt text NOT NULL,
    hook_id bigint
);

CREATE TABLE public.approval_requests (
    id integer NOT NULL,
    at timestamp without time zone NOT NULL,
    agent text NOT NULL,
    kind text NOT NULL,
    reason text NOT NULL,
    entry json NOT NULL,
    powers json NOT NULL,
    hours double precision,
    state text NOT NULL,
    decided_by text,
    decided_at timestamp without time zone,
    note text NOT NULL,
    ends_at timestamp without time zone,
    open boolean NOT NULL
);

CREATE SEQUENCE public.approval_requests_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.approval_requests_id_seq OWNED BY public.approval_requests.id;

CREATE TABLE public.artifacts (
    id integer NOT NULL,
    at timestamp without time zone NOT NULL,
    agent text NOT NULL,
    title text NOT NULL,
    summary text NOT NULL,
    repo_id bigint NOT NULL,
    commit text NOT NULL,
    folder text NOT NULL,
    files json NOT NULL,
    blobs json NOT NULL
);

CREATE SEQUENCE public.artifacts_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.artifacts_id_seq OWNED BY public.artifacts.id;

CREATE TABLE public.bindings (
    kind text NOT NULL,
    name text NOT NULL,
    forge_id bigint,
    nonce text
);

CREATE TABLE public.chores (
    id integer NOT NULL,
    step_id integer,
    scope json NOT NULL
);

CREATE SEQUENCE public.chores_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.chores_id_seq OWNED BY public.chores.id;

CREATE TABLE public.deliveries (
    result text NOT NULL,
    at timestamp without time zone NOT NULL
);

CREATE TABLE public.findings (
    id integer NOT NULL,
    at timestamp without time zone NOT NULL,
    kind text NOT NULL,
    text text NOT NULL,
    repo text,
    agent text
);

CREATE SEQUENCE public.findings_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.findings_id_seq OWNED BY public.findings.id;

CREATE TABLE public.kept_rules (
    repo_id bigint NOT NULL,
    name text NOT NULL,
    allowlists json NOT NULL,
    made boolean NOT NULL,
    stand_ins json NOT NULL,
    created bigint
);

CREATE TABLE public.ledger (
    id integer NOT NULL,
    at timestamp without time zone NOT NULL,
    kind text NOT NULL,
    agent text,
    actor text NOT NULL,
    text text NOT NULL,
    data json NOT NULL
);

CREATE SEQUENCE public.ledger_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.ledger_id_seq OWNED BY public.ledger.id;

CREATE TABLE public.masked_grants (
    repo_id bigint NOT NULL,
    agent text NOT NULL,
    level text NOT NULL
);

CREATE TABLE public.oauth_client (
    id integer NOT NULL,
    client_id text NOT NULL,
    secret text NOT NULL
);

CREATE TABLE public.origins (
    agent text NOT NULL,
    capability text NOT NULL,
    target text NOT NULL,
    step_id integer NOT NULL
);

CREATE TABLE public.proposals (
    branch text NOT NULL,
    at timestamp without time zone NOT NULL,
    proposer text NOT NULL,
    agent text NOT NULL,
    reason text NOT NULL,
    number integer
);

CREATE TABLE public.reviewed (
    number integer NOT NULL,
    head text NOT NULL,
    title text NOT NULL,
    open boolean NOT NULL,
    state text NOT NULL,
    headline text NOT NULL,
    comment_id bigint,
    body text NOT NULL,
    receipt text NOT NULL
);

CREATE TABLE public.runs (
    id integer NOT NULL,
    agent text NOT NULL,
    by text NOT NULL,
    started_at timestamp without time zone NOT NULL,
    ended_at timestamp without time zone,
    outcome text,
    cost_usd double precision,
    token_id integer NOT NULL,
    user_id bigint NOT NULL,
    forge_token text
);

CREATE SEQUENCE public.runs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;

CREATE TABLE public.sign_ins (
    hash text NOT NULL,
    user_id bigint NOT NULL,
    expires_at timestamp without time zone NOT NULL
);

CREATE TABLE public.steps (
    id integer NOT NULL,
    at timestamp without time zone NOT NULL,
    commit text NOT NULL,
    pull integer,
    proposer text,
    merged_by text,
    reviewers json NOT NULL,
    unapproved text,
    policy bytea NOT NULL,
    settled boolean NOT NULL
);

CREATE SEQUENCE public.steps_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.steps_id_seq OWNED BY public.steps.id;

CREATE TABLE public.suspensions (
    agent text NOT NULL,
    at timestamp without time zone NOT NULL,
    by text NOT NULL,
    reason text NOT NULL
);

CREATE TABLE public.threads (
    id integer NOT NULL,
    at timestamp without time zone NOT NULL,
    repo_id bigint NOT NULL,
    number integer NOT NULL,
    sender text NOT NULL,
    recipient text NOT NULL,
    subject text NOT NULL,
    unread_by text,
    open boolean NOT NULL
);

CREATE SEQUENCE public.threads_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.threads_id_seq OWNED BY public.threads.id;

CREATE TABLE public.tokens (
    id integer NOT NULL,
    hash text NOT NULL,
    agent text,
    login text,
    capabilities json NOT NULL,
    note text NOT NULL,
    created_by text NOT NULL,
    created_at timestamp without time zone NOT NULL,
    expires_at timestamp without time zone,
    revoked_at timestamp without time zone
);

CREATE SEQUENCE public.tokens_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;

ALTER TABLE ONLY public.approval_requests ALTER COLUMN id SET DEFAULT nextval('public.approval_requests_id_seq'::regclass);

ALTER TABLE ONLY public.artifacts ALTER COLUMN id SET DEFAULT nextval('public.artifacts_id_seq'::regclass);

ALTER TABLE ONLY public.chores ALTER COLUMN id SET DEFAULT nextval('public.chores_id_seq'::regclass);

ALTER TABLE ONLY public.findings ALTER COLUMN id SET DEFAULT nextval('public.findings_id_seq'::regclass);

ALTER TABLE ONLY public.ledger ALTER COLUMN id SET DEFAULT nextval('public.ledger_id_seq'::regclass);

ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);

ALTER TABLE ONLY public.steps ALTER COLUMN id SET DEFAULT nextval('public.steps_id_seq'::regclass);

ALTER TABLE ONLY public.threads ALTER COLUMN id SET DEFAULT nextval('public.threads_id_seq'::regclass);

ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);

INSERT INTO public.accounts VALUES ('old-robot', 'robot', 6, NULL, false, false);
INSERT INTO public.accounts VALUES ('agent-ada', 'ada', 7, 'de0b86ec757de250', true, false);
INSERT INTO public.accounts VALUES ('agent-cleo', 'cleo', 9, 'a7c2c93f9db09e0d', true, false);
INSERT INTO public.accounts VALUES ('agent-ben', 'ben', 8, 'd1d52d8a42009525', true, false);

INSERT INTO public.alembic_version VALUES ('0001');

INSERT INTO public.anchor VALUES (1, 5, 'main', 'c6512f5319b9d44177e3d4a44053ba4b', 1);

INSERT INTO public.approval_requests VALUES (1, '2026-12-27 10:56:33.857752', 'ada', 'capability.window', 'Q3', '{"forge.read": {"repos": ["shared"]}}', '[["forge.read", "shared"]]', 4, 'approved', 'alice', '2026-12-27 10:56:34.319223', 'Seen', '2026-12-27 14:56:34.319223', true);
INSERT INTO public.approval_requests VALUES (2, '2026-12-27 10:56:34.50442', 'ada', 'action', 'Q3', 'null', '[]', NULL, 'denied', 'alice', '2026-12-27 10:56:34.614838', 'Seen', NULL, false);
INSERT INTO public.approval_requests VALUES (3, '2026-12-27 10:56:34.77516', 'ada', 'budget.override', 'Q3', '{"budget.override": {"usd": 5.0}}', '[["budget.override", "5"]]', 4, 'approved', 'alice', '2026-12-27 10:56:34.962547', 'Seen', '2026-12-27 10:56:35.089712', false);
INSERT INTO public.approval_requests VALUES (4, '2026-12-27 10:56:35.365088', 'ada', 'capability.window', 'Q3', '{"net.egress": ["rates.example.net"]}', '[["net.egress", "rates.example.net"]]', 0.5, 'pending', NULL, NULL, '', NULL, false);

INSERT INTO public.artifacts VALUES (1, '2026-12-27 10:56:31.053053', 'ada', 'Q3', 'Figures', 6, '286b029788fd100b0a8ae08cea009f96b00d140f', 'artifacts/2026-12-27-q3', '{"q3.md": 5}', '{"q3.md": "2674ee5679d6da02705e4c55dfc2b6396cf3343d"}');

INSERT INTO public.bindings VALUES ('repo', 'billing', 1, NULL);
INSERT INTO public.bindings VALUES ('repo', 'empty', 4, NULL);
INSERT INTO public.bindings VALUES ('repo', 'shared', 3, NULL);
INSERT INTO public.bindings VALUES ('person', 'alice', 2, NULL);
INSERT INTO public.bindings VALUES ('person', 'bob', 3, NULL);
INSERT INTO public.bindings VALUES ('own', 'vault-ada', 6, 'e4f04bb74a68381a');
INSERT INTO public.bindings VALUES ('own', 'vault-robot', 8, '200d8ed91de0e066');
INSERT INTO public.bindings VALUES ('own', 'vault-ben', 7, '2eace31fd4210657');
INSERT INTO public.bindings VALUES ('own', 'vault-cleo', 9, '4577bb4f8a25f605');
INSERT INTO public.bindings VALUES ('own', 'office-mail', 10, '0f78ced54c232c4a');
INSERT INTO public.bindings VALUES ('repo', 'handbook', 11, NULL);

INSERT INTO public.chores VALUES (10, NULL, '{"agents": ["cleo"], "grants": [], "office": false, "everything": false}');

INSERT INTO public.deliveries VALUES ('accepted', '2026-12-27 10:56:53.267558');

INSERT INTO public.findings VALUES (1, '2026-12-27 10:55:50.222034', 'notice', 'the site admin forgeadmin needs a grant or a team to push or merge on the default branch of billing, empty, handbook and shared', NULL, NULL);
INSERT INTO public.findings VALUES (2, '2026-12-27 10:55:50.222042', 'notice', 'empty gets no rule while agents can be given only read on it', 'empty', '*');
INSERT INTO public.findings VALUES (4, '2026-12-27 10:56:25.40346', 'withheld', 'old-robot is not given write on empty: empty has no branch main yet; push a first commit', 'empty', 'robot');
INSERT INTO public.findings VALUES (5, '2026-12-27 10:57:22.924487', 'notice', 'old-robot is in the team robots (admin), which the policy does not govern; remove it from the team', NULL, NULL);

INSERT INTO public.kept_rules VALUES (1, 'main', '["approve", "merge", "push"]', true, '{}', 1798368946);
INSERT INTO public.kept_rules VALUES (2, 'main', '["approve", "merge", "push"]', true, '{}', 1798368946);
INSERT INTO public.kept_rules VALUES (3, 'main', '["approve", "merge", "push"]', true, '{}', 1798368946);
INSERT INTO public.kept_rules VALUES (11, 'main', '["approve", "merge", "push"]', true, '{}', 1798369024);

INSERT INTO public.ledger VALUES (1, '2026-12-27 10:55:35.75176', 'policy.approved', NULL, 'operator:olga', '2f79d7a is in force', '{"commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (2, '2026-12-27 10:55:35.751768', 'power.granted', 'ada', 'operator:olga', 'ada: is hired, with a forge account, a vault and a hard stop at 0.5 USD a day (2f79d7a)', '{"capability": "status", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (3, '2026-12-27 10:55:35.751772', 'power.granted', 'ada', 'operator:olga', 'ada: can now edit its own vault and run git (2f79d7a)', '{"capability": "vault.write", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (4, '2026-12-27 10:55:35.751774', 'power.granted', 'ada', 'operator:olga', 'ada: can now mail anyone (2f79d7a)', '{"capability": "mail.send", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (5, '2026-12-27 10:55:35.751775', 'power.granted', 'ada', 'operator:olga', 'ada: can now read and answer its own mail (2f79d7a)', '{"capability": "mail.read", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (6, '2026-12-27 10:55:35.751776', 'power.granted', 'ada', 'operator:olga', 'ada: can now see its colleagues and what they are doing (2f79d7a)', '{"capability": "office.read", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (7, '2026-12-27 10:55:35.751778', 'power.granted', 'ada', 'operator:olga', 'ada: can now clone and read handbook (2f79d7a)', '{"capability": "forge.read", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (8, '2026-12-27 10:55:35.751779', 'power.granted', 'ada', 'operator:olga', 'ada: can now push branches and open pull requests on billing; cannot merge (2f79d7a)', '{"capability": "forge.write", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (9, '2026-12-27 10:55:35.75178', 'power.granted', 'ada', 'operator:olga', 'ada: can now read personnel files and propose hires and changes (2f79d7a)', '{"capability": "hr.propose", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (10, '2026-12-27 10:55:35.75178', 'power.granted', 'ada', 'operator:olga', 'ada: can now publish artifacts (2f79d7a)', '{"capability": "artifact.publish", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (11, '2026-12-27 10:55:35.751781', 'power.granted', 'ada', 'operator:olga', 'ada: can now ask a lead for approvals (2f79d7a)', '{"capability": "approval.request", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (12, '2026-12-27 10:55:35.751782', 'power.granted', 'ada', 'operator:olga', 'ada: can now reach *.example.org (2f79d7a)', '{"capability": "net.egress", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (13, '2026-12-27 10:55:35.751783', 'power.granted', 'ada', 'operator:olga', 'ada: can now run cargo test (2f79d7a)', '{"capability": "shell", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (14, '2026-12-27 10:55:35.751784', 'power.revoked', 'ada', 'operator:olga', 'ada: runs in mode dontAsk (was default) (2f79d7a)', '{"capability": "run.mode", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (15, '2026-12-27 10:55:35.751785', 'power.granted', 'ada', 'operator:olga', 'ada: runs on model sonnet (2f79d7a)', '{"capability": "run.model", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (16, '2026-12-27 10:55:35.751786', 'power.granted', 'ada', 'operator:olga', 'ada: has new instructions (2f79d7a)', '{"capability": "instructions", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (17, '2026-12-27 10:55:35.751787', 'power.granted', 'ben', 'operator:olga', 'ben: is hired, with a forge account, a vault and no spending limit (2f79d7a)', '{"capability": "status", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (18, '2026-12-27 10:55:35.751788', 'power.granted', 'ben', 'operator:olga', 'ben: can now read and answer its own mail (2f79d7a)', '{"capability": "mail.read", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (19, '2026-12-27 10:55:35.751788', 'power.granted', 'ben', 'operator:olga', 'ben: can now push branches and open pull requests on billing and empty; cannot merge (2f79d7a)', '{"capability": "forge.write", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (20, '2026-12-27 10:55:35.751789', 'power.granted', 'robot', 'operator:olga', 'robot: is hired, with the existing account old-robot, a vault and no spending limit (2f79d7a)', '{"capability": "status", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (21, '2026-12-27 10:55:35.75179', 'power.granted', 'robot', 'operator:olga', 'robot: can now clone and read shared (2f79d7a)', '{"capability": "forge.read", "commit": "2f79d7a29543048b88b93017de8e83d6f814df73", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (22, '2026-12-27 10:55:36.194474', 'policy_repo.admitted', NULL, 'policybot', 'give alice write on policy', '{"repo": "policy"}');
INSERT INTO public.ledger VALUES (23, '2026-12-27 10:55:36.279067', 'policy_repo.admitted', NULL, 'policybot', 'give bob write on policy', '{"repo": "policy"}');
INSERT INTO public.ledger VALUES (24, '2026-12-27 10:55:36.349414', 'policy_repo.admitted', NULL, 'policybot', 'give policybot write on policy', '{"repo": "policy"}');
INSERT INTO public.ledger VALUES (25, '2026-12-27 10:55:36.510337', 'protection.set', NULL, 'policybot', 'protect policy/main (no pushes; only approvers merge, after policybot/review)', '{"repo": "policy"}');
INSERT INTO public.ledger VALUES (26, '2026-12-27 10:55:36.580643', 'protection.set', NULL, 'policybot', 'protect policy/proposals/** (only the bot pushes)', '{"repo": "policy"}');
INSERT INTO public.ledger VALUES (27, '2026-12-27 10:55:45.865702', 'account.bound', 'robot', 'policybot', 'old-robot is the account of robot', '{"user_id": 6}');
INSERT INTO public.ledger VALUES (28, '2026-12-27 10:55:46.287054', 'account.created', 'ada', 'policybot', 'create the restricted account agent-ada', '{"repo": null}');
INSERT INTO public.ledger VALUES (29, '2026-12-27 10:55:46.413883', 'account.created', 'ben', 'policybot', 'create the restricted account agent-ben', '{"repo": null}');
INSERT INTO public.ledger VALUES (30, '2026-12-27 10:55:46.819018', 'grant.given', 'ben', 'policybot', 'grant agent-ben read on empty', '{"repo": "empty"}');
INSERT INTO public.ledger VALUES (31, '2026-12-27 10:55:47.261051', 'protection.set', NULL, 'policybot', 'protect billing/main (humans keep their access)', '{"repo": "billing"}');
INSERT INTO public.ledger VALUES (32, '2026-12-27 10:55:47.323279', 'protection.set', NULL, 'policybot', 'protect handbook/main (humans keep their access)', '{"repo": "handbook"}');
INSERT INTO public.ledger VALUES (33, '2026-12-27 10:55:47.373599', 'protection.set', NULL, 'policybot', 'protect shared/main (humans keep their access)', '{"repo": "shared"}');
INSERT INTO public.ledger VALUES (34, '2026-12-27 10:55:47.387263', 'vault.created', 'ada', 'policybot', 'create the private repo vault-ada', '{"repo": "vault-ada"}');
INSERT INTO public.ledger VALUES (35, '2026-12-27 10:55:47.45763', 'grant.given', 'ada', 'policybot', 'grant agent-ada write on billing', '{"repo": "billing"}');
INSERT INTO public.ledger VALUES (36, '2026-12-27 10:55:47.567157', 'grant.given', 'ada', 'policybot', 'grant agent-ada read on handbook', '{"repo": "handbook"}');
INSERT INTO public.ledger VALUES (37, '2026-12-27 10:55:47.61349', 'grant.given', 'ben', 'policybot', 'grant agent-ben write on billing', '{"repo": "billing"}');
INSERT INTO public.ledger VALUES (38, '2026-12-27 10:55:47.642534', 'grant.given', 'robot', 'policybot', 'grant old-robot read on shared', '{"repo": "shared"}');
INSERT INTO public.ledger VALUES (39, '2026-12-27 10:55:47.778048', 'vault.created', 'robot', 'policybot', 'create the private repo vault-robot', '{"repo": "vault-robot"}');
INSERT INTO public.ledger VALUES (40, '2026-12-27 10:55:47.785139', 'vault.created', 'ben', 'policybot', 'create the private repo vault-ben', '{"repo": "vault-ben"}');
INSERT INTO public.ledger VALUES (42, '2026-12-27 10:55:49.526224', 'protection.set', NULL, 'policybot', 'protect vault-ada/main (its CLAUDE.md and .office/ are read-only)', '{"repo": "vault-ada"}');
INSERT INTO public.ledger VALUES (45, '2026-12-27 10:55:49.939892', 'vault.seeded', 'robot', 'policybot', 'write CLAUDE.md and .office/ in vault-robot', '{"repo": "vault-robot"}');
INSERT INTO public.ledger VALUES (48, '2026-12-27 10:55:50.134469', 'protection.set', NULL, 'policybot', 'protect vault-robot/main (its CLAUDE.md and .office/ are read-only)', '{"repo": "vault-robot"}');
INSERT INTO public.ledger VALUES (41, '2026-12-27 10:55:49.172513', 'vault.seeded', 'ada', 'policybot', 'write CLAUDE.md and .office/ in vault-ada', '{"repo": "vault-ada"}');
INSERT INTO public.ledger VALUES (44, '2026-12-27 10:55:49.758774', 'grant.given', 'ada', 'policybot', 'grant agent-ada write on vault-ada', '{"repo": "vault-ada"}');
INSERT INTO public.ledger VALUES (47, '2026-12-27 10:55:50.124567', 'grant.given', 'ben', 'policybot', 'grant agent-ben write on vault-ben', '{"repo": "vault-ben"}');
INSERT INTO public.ledger VALUES (43, '2026-12-27 10:55:49.722572', 'vault.seeded', 'ben', 'policybot', 'write CLAUDE.md and .office/ in vault-ben', '{"repo": "vault-ben"}');
INSERT INTO public.ledger VALUES (49, '2026-12-27 10:55:50.196001', 'grant.given', 'robot', 'policybot', 'grant old-robot write on vault-robot', '{"repo": "vault-robot"}');
INSERT INTO public.ledger VALUES (46, '2026-12-27 10:55:50.01812', 'protection.set', NULL, 'policybot', 'protect vault-ben/main (its CLAUDE.md and .office/ are read-only)', '{"repo": "vault-ben"}');
INSERT INTO public.ledger VALUES (50, '2026-12-27 10:55:54.089985', 'token.created', 'ada', 'operator:olga', 'token 1 for ada', '{"token": 1, "capabilities": []}');
INSERT INTO public.ledger VALUES (51, '2026-12-27 10:55:56.430653', 'token.created', 'ben', 'operator:olga', 'token 2 for ben', '{"token": 2, "capabilities": []}');
INSERT INTO public.ledger VALUES (52, '2026-12-27 10:55:58.820602', 'token.created', NULL, 'operator:olga', 'token 3 for alice', '{"token": 3, "capabilities": ["agent:suspend", "approval.decide", "audit:read", "event:subscribe", "policy:read", "reconcile:run", "token:admin"]}');
INSERT INTO public.ledger VALUES (53, '2026-12-27 10:56:07.388195', 'proposal.opened', 'cleo', 'ada', '#1 Hire cleo: Too much mail', '{"pull": 1}');
INSERT INTO public.ledger VALUES (54, '2026-12-27 10:56:07.685316', 'review.posted', NULL, 'policybot', '#1 at baed7f8: Valid; needs no review. Low risk: cleo is hired, with a forge account, a vault and no spending limit.', '{"pull": 1, "state": "success"}');
INSERT INTO public.ledger VALUES (55, '2026-12-27 10:56:09.97358', 'proposal.updated', 'cleo', 'ada', '#1 Hire cleo: Too much mail', '{"pull": 1}');
INSERT INTO public.ledger VALUES (56, '2026-12-27 10:56:10.314043', 'review.posted', NULL, 'policybot', '#1 at dca2625: Valid; needs no review. Medium risk: cleo can now edit its own vault and run git.', '{"pull": 1, "state": "success"}');
INSERT INTO public.ledger VALUES (57, '2026-12-27 10:56:12.574966', 'policy.approved', NULL, 'alice', '#1 is in force', '{"commit": "823f7b03d9a9a158a68faa4590eb93c47e654e75", "pull": 1, "proposer": "ada", "reviewers": []}');
INSERT INTO public.ledger VALUES (58, '2026-12-27 10:56:12.57498', 'power.granted', 'cleo', 'alice', 'cleo: is hired, with a forge account, a vault and no spending limit (#1)', '{"capability": "status", "commit": "823f7b03d9a9a158a68faa4590eb93c47e654e75", "pull": 1, "proposer": "ada", "reviewers": []}');
INSERT INTO public.ledger VALUES (59, '2026-12-27 10:56:12.575005', 'power.granted', 'cleo', 'alice', 'cleo: can now edit its own vault and run git (#1)', '{"capability": "vault.write", "commit": "823f7b03d9a9a158a68faa4590eb93c47e654e75", "pull": 1, "proposer": "ada", "reviewers": []}');
INSERT INTO public.ledger VALUES (60, '2026-12-27 10:56:12.575007', 'power.granted', 'cleo', 'alice', 'cleo: can now read and answer its own mail (#1)', '{"capability": "mail.read", "commit": "823f7b03d9a9a158a68faa4590eb93c47e654e75", "pull": 1, "proposer": "ada", "reviewers": []}');
INSERT INTO public.ledger VALUES (61, '2026-12-27 10:56:13.017874', 'account.created', 'cleo', 'policybot', 'create the restricted account agent-cleo', '{"repo": null}');
INSERT INTO public.ledger VALUES (62, '2026-12-27 10:56:13.341764', 'vault.created', 'cleo', 'policybot', 'create the private repo vault-cleo', '{"repo": "vault-cleo"}');
INSERT INTO public.ledger VALUES (63, '2026-12-27 10:56:14.323055', 'vault.seeded', 'cleo', 'policybot', 'write CLAUDE.md and .office/ in vault-cleo', '{"repo": "vault-cleo"}');
INSERT INTO public.ledger VALUES (64, '2026-12-27 10:56:14.443217', 'protection.set', NULL, 'policybot', 'protect vault-cleo/main (its CLAUDE.md and .office/ are read-only)', '{"repo": "vault-cleo"}');
INSERT INTO public.ledger VALUES (65, '2026-12-27 10:56:14.512618', 'grant.given', 'cleo', 'policybot', 'grant agent-cleo write on vault-cleo', '{"repo": "vault-cleo"}');
INSERT INTO public.ledger VALUES (66, '2026-12-27 10:56:17.429911', 'review.posted', NULL, 'policybot', '#2 at 545afc7: Valid; needs 1 approving review. High risk: office.yaml changes: leads loses bob.', '{"pull": 2, "state": "pending"}');
INSERT INTO public.ledger VALUES (67, '2026-12-27 10:56:20.443803', 'review.posted', NULL, 'policybot', '#2 at 545afc7: Valid and approved. High risk: office.yaml changes: leads loses bob.', '{"pull": 2, "state": "success"}');
INSERT INTO public.ledger VALUES (68, '2026-12-27 10:56:23.625905', 'policy.approved', NULL, 'alice', '#2 is in force', '{"commit": "9ef4e98517030630bef01d44c8a1ced61dc071a0", "pull": 2, "proposer": "bob", "reviewers": ["alice"]}');
INSERT INTO public.ledger VALUES (69, '2026-12-27 10:56:23.625917', 'office.changed', NULL, 'alice', 'leads loses bob (#2)', '{"field": "leads", "commit": "9ef4e98517030630bef01d44c8a1ced61dc071a0", "pull": 2, "proposer": "bob", "reviewers": ["alice"]}');
INSERT INTO public.ledger VALUES (70, '2026-12-27 10:56:23.625919', 'power.revoked', 'ben', 'alice', 'ben: can no longer push branches and open pull requests on billing and empty (keeps read on billing) (#2)', '{"capability": "forge.write", "commit": "9ef4e98517030630bef01d44c8a1ced61dc071a0", "pull": 2, "proposer": "bob", "reviewers": ["alice"]}');
INSERT INTO public.ledger VALUES (71, '2026-12-27 10:56:23.62592', 'power.granted', 'robot', 'alice', 'robot: can now push branches and open pull requests on empty; cannot merge (#2)', '{"capability": "forge.write", "commit": "9ef4e98517030630bef01d44c8a1ced61dc071a0", "pull": 2, "proposer": "bob", "reviewers": ["alice"]}');
INSERT INTO public.ledger VALUES (72, '2026-12-27 10:56:24.830807', 'grant.lowered', 'ben', 'policybot', 'lower agent-ben to read on billing', '{"repo": "billing"}');
INSERT INTO public.ledger VALUES (73, '2026-12-27 10:56:24.839716', 'grant.revoked', 'ben', 'policybot', 'remove agent-ben from empty', '{"repo": "empty"}');
INSERT INTO public.ledger VALUES (74, '2026-12-27 10:56:24.96726', 'grant.given', 'robot', 'policybot', 'grant old-robot read on empty', '{"repo": "empty"}');
INSERT INTO public.ledger VALUES (75, '2026-12-27 10:56:27.179088', 'proposal.opened', 'ben', 'ada', '#3 Change ben: To see', '{"pull": 3}');
INSERT INTO public.ledger VALUES (76, '2026-12-27 10:56:27.411341', 'review.posted', NULL, 'policybot', '#3 at ad8b67b: Valid; needs no review. Low risk: ben can now see its colleagues and what they are doing.', '{"pull": 3, "state": "success"}');
INSERT INTO public.ledger VALUES (77, '2026-12-27 10:56:29.238599', 'mail.sent', 'ada', 'ada', 'ada mailed ben', '{"thread": 1}');
INSERT INTO public.ledger VALUES (78, '2026-12-27 10:56:29.596843', 'mail.replied', 'ben', 'ben', 'ben answered ada', '{"thread": 1}');
INSERT INTO public.ledger VALUES (79, '2026-12-27 10:56:29.764238', 'mail.closed', 'ada', 'ada', 'ada closed thread 1', '{"thread": 1}');
INSERT INTO public.ledger VALUES (80, '2026-12-27 10:56:29.914726', 'mail.sent', 'ada', 'ada', 'ada mailed ben', '{"thread": 2}');
INSERT INTO public.ledger VALUES (81, '2026-12-27 10:56:30.040472', 'run.denied', 'ben', 'ben', 'ben was refused colleagues_list: colleagues_list needs the capability office.read.', '{"tool": "colleagues_list", "capability": "office.read"}');
INSERT INTO public.ledger VALUES (82, '2026-12-27 10:56:31.063441', 'artifact.published', 'ada', 'ada', 'ada published artifacts/2026-12-27-q3', '{"artifact": 1}');
INSERT INTO public.ledger VALUES (83, '2026-12-27 10:56:33.577684', 'pull.opened', 'ada', 'ada', 'ada opened billing#1', '{"url": "http://127.0.0.1:38147/northwind/billing/pulls/1"}');
INSERT INTO public.ledger VALUES (84, '2026-12-27 10:56:34.181165', 'approval.requested', 'ada', 'ada', 'ada asks for capability.window (1): Q3', '{"request": 1, "entry": {"forge.read": {"repos": ["shared"]}}}');
INSERT INTO public.ledger VALUES (85, '2026-12-27 10:56:34.383128', 'approval.approved', 'ada', 'alice', 'request 1 of ada is approved', '{"request": 1}');
INSERT INTO public.ledger VALUES (86, '2026-12-27 10:56:34.383143', 'capability.window.opened', 'ada', 'alice', 'ada holds forge.read shared until 2026-12-27T14:56:34+00:00', '{"entry": {"forge.read": {"repos": ["shared"]}}, "request": 1}');
INSERT INTO public.ledger VALUES (87, '2026-12-27 10:56:34.508288', 'approval.requested', 'ada', 'ada', 'ada asks for action (2): Q3', '{"request": 2, "entry": null}');
INSERT INTO public.ledger VALUES (88, '2026-12-27 10:56:34.628654', 'approval.denied', 'ada', 'alice', 'request 2 of ada is denied', '{"request": 2}');
INSERT INTO public.ledger VALUES (89, '2026-12-27 10:56:34.782643', 'approval.requested', 'ada', 'ada', 'ada asks for budget.override (3): Q3', '{"request": 3, "entry": {"budget.override": {"usd": 5.0}}}');
INSERT INTO public.ledger VALUES (90, '2026-12-27 10:56:34.982538', 'approval.approved', 'ada', 'alice', 'request 3 of ada is approved', '{"request": 3}');
INSERT INTO public.ledger VALUES (91, '2026-12-27 10:56:34.98255', 'capability.window.opened', 'ada', 'alice', 'ada holds budget.override 5 until 2026-12-27T14:56:34+00:00', '{"entry": {"budget.override": {"usd": 5.0}}, "request": 3}');
INSERT INTO public.ledger VALUES (92, '2026-12-27 10:56:35.101841', 'capability.window.closed', 'ada', 'alice', 'window 3 of ada is closed: a lead ended it', '{"request": 3}');
INSERT INTO public.ledger VALUES (93, '2026-12-27 10:56:35.137075', 'protection.set', NULL, 'policybot', 'protect shared/main (humans keep their access)', '{"repo": "shared"}');
INSERT INTO public.ledger VALUES (94, '2026-12-27 10:56:35.229255', 'grant.given', 'ada', 'policybot', 'grant agent-ada read on shared', '{"repo": "shared"}');
INSERT INTO public.ledger VALUES (95, '2026-12-27 10:56:35.376966', 'approval.requested', 'ada', 'ada', 'ada asks for capability.window (4): Q3', '{"request": 4, "entry": {"net.egress": ["rates.example.net"]}}');
INSERT INTO public.ledger VALUES (96, '2026-12-27 10:56:36.24485', 'token.created', NULL, 'alice', 'token 4 for bi', '{"token": 4, "capabilities": ["audit:read"]}');
INSERT INTO public.ledger VALUES (97, '2026-12-27 10:56:36.380341', 'token.revoked', NULL, 'alice', 'token 4 of bi is revoked', '{"token": 4}');
INSERT INTO public.ledger VALUES (98, '2026-12-27 10:56:36.700442', 'agent.suspended', 'cleo', 'alice', 'cleo is suspended: A drill', '{}');
INSERT INTO public.ledger VALUES (99, '2026-12-27 10:56:36.870466', 'account.locked', 'cleo', 'policybot', 'lock the account agent-cleo', '{"repo": null}');
INSERT INTO public.ledger VALUES (100, '2026-12-27 10:56:37.286264', 'grant.revoked', 'cleo', 'policybot', 'remove agent-cleo from vault-cleo', '{"repo": "vault-cleo"}');
INSERT INTO public.ledger VALUES (103, '2026-12-27 10:56:38.202441', 'account.unlocked', 'cleo', 'policybot', 'unlock the account agent-cleo', '{"repo": null}');
INSERT INTO public.ledger VALUES (101, '2026-12-27 10:56:37.291866', 'account.tokens_deleted', 'cleo', 'policybot', 'delete 1 forge token of agent-cleo', '{"repo": null}');
INSERT INTO public.ledger VALUES (102, '2026-12-27 10:56:37.494743', 'agent.resumed', 'cleo', 'alice', 'cleo is resumed', '{}');
INSERT INTO public.ledger VALUES (104, '2026-12-27 10:56:38.299651', 'grant.given', 'cleo', 'policybot', 'grant agent-cleo write on vault-cleo', '{"repo": "vault-cleo"}');
INSERT INTO public.ledger VALUES (105, '2026-12-27 10:56:45.535697', 'token.created', 'ada', 'operator:olga', 'token 5 for ada', '{"token": 5, "capabilities": []}');
INSERT INTO public.ledger VALUES (106, '2026-12-27 10:56:45.535705', 'run.started', 'ada', 'operator:olga', 'run 1 of ada started', '{"run": 1}');
INSERT INTO public.ledger VALUES (107, '2026-12-27 10:56:46.141225', 'run.denied', 'ada', 'ada', 'ada was refused Bash {"command": "sudo id"}', '{"run": 1, "tool": "Bash"}');
INSERT INTO public.ledger VALUES (108, '2026-12-27 10:56:46.154878', 'token.revoked', 'ada', 'policybot', 'token 5 of ada is revoked: its run is over', '{"token": 5}');
INSERT INTO public.ledger VALUES (109, '2026-12-27 10:56:46.2294', 'run.ended', 'ada', 'policybot', 'run 1 of ada finished; it cost $0.7500', '{"run": 1, "outcome": "finished", "cost_usd": 0.75}');
INSERT INTO public.ledger VALUES (110, '2026-12-27 10:56:49.281328', 'run.refused', 'ada', 'operator:olga', 'ada has spent its budget of $0.5 for today; it can run after midnight UTC, or under an approved budget.override', '{}');
INSERT INTO public.ledger VALUES (111, '2026-12-27 10:56:59.570799', 'policy.unapproved', NULL, 'policybot', 'b541e21 can only narrow: it was pushed, not merged', '{"commit": "b541e21c2fca43a68438585a80493b1850922d8e", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (112, '2026-12-27 10:56:59.791371', 'trust.bound', NULL, 'operator:olga', 'handbook is the repo with id 11 (another repo had this name; its grants go)', '{}');
INSERT INTO public.ledger VALUES (113, '2026-12-27 10:56:59.791379', 'policy.approved', NULL, 'operator:olga', 'b541e21 is in force', '{"commit": "b541e21c2fca43a68438585a80493b1850922d8e", "pull": null, "proposer": null, "reviewers": []}');
INSERT INTO public.ledger VALUES (114, '2026-12-27 10:57:04.025302', 'grant.revoked', 'ben', 'policybot', 'remove agent-ben from shared', '{"repo": "shared"}');
INSERT INTO public.ledger VALUES (115, '2026-12-27 10:57:04.078149', 'account.confined', 'ben', 'policybot', 'stop agent-ben from creating repos and orgs', '{"repo": null}');
INSERT INTO public.ledger VALUES (116, '2026-12-27 10:57:04.225743', 'policy_repo.configured', NULL, 'policybot', 'turn off the detection of manual merges on policy', '{"repo": "policy"}');
INSERT INTO public.ledger VALUES (117, '2026-12-27 10:57:04.277713', 'protection.set', NULL, 'policybot', 'protect handbook/main (humans keep their access)', '{"repo": "handbook"}');
INSERT INTO public.ledger VALUES (118, '2026-12-27 10:57:04.390406', 'grant.given', 'ada', 'policybot', 'grant agent-ada read on handbook', '{"repo": "handbook"}');
INSERT INTO public.ledger VALUES (119, '2026-12-27 10:57:04.421622', 'protection.set', NULL, 'policybot', 'protect policy/main (no pushes; only approvers merge, after policybot/review)', '{"repo": "policy"}');
INSERT INTO public.ledger VALUES (120, '2026-12-27 10:57:22.795233', 'grant.lowered', 'robot', 'policybot', 'lower old-robot to read on shared', '{"repo": "shared"}');
INSERT INTO public.ledger VALUES (121, '2026-12-27 10:57:29.162001', 'agent.suspended', 'cleo', 'operator:olga', 'cleo is suspended: Odd', '{}');

INSERT INTO public.masked_grants VALUES (3, 'robot', 'read');

INSERT INTO public.oauth_client VALUES (1, '1d515347-9bc3-46c7-9658-e7fa6250dbaa', 'gto_n466dh6tlnutmfwdny52qe736ajngvhdnb3lo5ezevcxsouqeezq');

INSERT INTO public.origins VALUES ('ada', 'office.read', '', 1);
INSERT INTO public.origins VALUES ('ada', 'approval.request', '', 1);
INSERT INTO public.origins VALUES ('ada', 'net.egress', '*.example.org', 1);
INSERT INTO public.origins VALUES ('ada', 'shell', 'cargo test', 1);
INSERT INTO public.origins VALUES ('ada', 'forge.write', 'billing', 1);
INSERT INTO public.origins VALUES ('ada', 'vault.write', '', 1);
INSERT INTO public.origins VALUES ('ada', 'hr.propose', '', 1);
INSERT INTO public.origins VALUES ('ada', 'mail.read', '', 1);
INSERT INTO public.origins VALUES ('ada', 'mail.send', '*', 1);
INSERT INTO public.origins VALUES ('ada', 'artifact.publish', '', 1);
INSERT INTO public.origins VALUES ('ada', 'forge.read', 'handbook', 1);
INSERT INTO public.origins VALUES ('ben', 'forge.write', 'billing', 1);
INSERT INTO public.origins VALUES ('ben', 'mail.read', '', 1);
INSERT INTO public.origins VALUES ('ben', 'forge.write', 'empty', 1);
INSERT INTO public.origins VALUES ('robot', 'forge.read', 'shared', 1);
INSERT INTO public.origins VALUES ('cleo', 'mail.read', '', 2);
INSERT INTO public.origins VALUES ('cleo', 'vault.write', '', 2);
INSERT INTO public.origins VALUES ('robot', 'forge.write', 'empty', 3);

INSERT INTO public.proposals VALUES ('proposals/ada/cleo-51058740', '2026-12-27 10:56:05.573222', 'ada', 'cleo', 'Too much mail', 1);
INSERT INTO public.proposals VALUES ('proposals/ada/ben-72e52076', '2026-12-27 10:56:25.018672', 'ada', 'ben', 'To see', 3);

INSERT INTO public.reviewed VALUES (3, 'ad8b67b456f2a578118db7a25fe5dae3559a2a34', 'Change ben', true, 'success', 'Valid; needs no review. Low risk: ben can now see its colleagues and what they are doing.', 13, '<!-- policybot:review -->
### 🟢 Low risk: ben can now see its colleagues and what they are doing

**Valid; needs no review.**
Proposed by **ada** (agent) at `ad8b67b`: `To see`

**ben** · `Ben Zoë`, `clerk`

- ➕ can now see its colleagues and what they are doing · [line&nbsp;8](http://127.0.0.1:38147/northwind/policy/src/commit/ad8b67b456f2a578118db7a25fe5dae3559a2a34/agents/ben/personnel.yaml#L8)

<details><summary>Compiled settings: diff</summary>

The real deny lists hide every colleague''s home; at most 3 are shown here.

**ben**

```diff
@@ -12,4 +12,6 @@
         "mcp__office__mail_reply",
         "mcp__office__mail_close",
+        "mcp__office__colleagues_list",
+        "mcp__office__office_overview",
         "mcp__office__forge_list_prs"
       ],
@@ -35,6 +37,4 @@
         "Bash(wget *)",
         "mcp__office__mail_send",
-        "mcp__office__colleagues_list",
-        "mcp__office__office_overview",
         "mcp__office__forge_open_pr",
         "mcp__office__hr_agent_personnel",
@@ -57,4 +57,6 @@
     "mail_reply",
     "mail_close",
+    "colleagues_list",
+    "office_overview",
     "forge_list_prs"
   ],
```

</details>

<details><summary>Compiled settings: whole</summary>

The real deny lists hide every colleague''s home; at most 3 are shown here.

**ben**

```json
{
  "settings": {
    "permissions": {
      "defaultMode": "default",
      "disableBypassPermissionsMode": "disable",
      "disableAutoMode": "disable",
      "blockReadsOutsideWorkingDirectories": true,
      "allow": [
        "Bash(git *)",
        "mcp__office__mail_inbox",
        "mcp__office__mail_read",
        "mcp__office__mail_reply",
        "mcp__office__mail_close",
        "mcp__office__colleagues_list",
        "mcp__office__office_overview",
        "mcp__office__forge_list_prs"
      ],
      "deny": [
        "Read(//var/lib/office/**)",
        "Edit(//var/lib/office/**)",
        "Read(//srv/office/agents/ada/**)",
        "Edit(//srv/office/agents/ada/**)",
        "Read(//srv/office/agents/cleo/**)",
        "Edit(//srv/office/agents/cleo/**)",
        "Read(//srv/office/agents/dan/**)",
        "Edit(//srv/office/agents/dan/**)",
        "Edit(//etc/**)",
        "Edit(//srv/office/agents/ben/vault/CLAUDE.md)",
        "Edit(//srv/office/agents/ben/vault/.office/**)",
        "Bash(sudo *)",
        "Bash(su *)",
        "Bash(doas *)",
        "WebSearch",
        "Edit(//srv/office/agents/ben/vault/**)",
        "WebFetch",
        "Bash(curl *)",
        "Bash(wget *)",
        "mcp__office__mail_send",
        "mcp__office__forge_open_pr",
        "mcp__office__hr_agent_personnel",
        "mcp__office__hr_propose_hire",
        "mcp__office__hr_propose_change",
        "mcp__office__artifact_publish",
        "mcp__office__artifact_list",
        "mcp__office__approval_request"
      ]
    },
    "enableAllProjectMcpServers": false,
    "env": {
      "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
      "GIT_SSL_CAINFO": "/etc/ssl/certs/ca-certificates.crt"
    }
  },
  "mcp_tools": [
    "mail_inbox",
    "mail_read",
    "mail_reply",
    "mail_close",
    "colleagues_list",
    "office_overview",
    "forge_list_prs"
  ],
  "token_scopes": [
    "read:repository",
    "write:issue"
  ],
  "forge_grants": {
    "billing": "read"
  }
}
```

</details>
', '');
INSERT INTO public.reviewed VALUES (1, 'dca26254bbe7b318b8d544324d459e8528f7cf89', 'Hire cleo', false, 'success', 'Valid; needs no review. Medium risk: cleo can now edit its own vault and run git.', 2, '<!-- policybot:review -->
### 🟠 Medium risk: cleo can now edit its own vault and run git

**Valid; needs no review.**
Proposed by **ada** (agent) at `dca2625`: `Too much mail`

**cleo** · `Cleo`, `clerk`

- ➕ is hired, with a forge account, a vault and no spending limit · [line&nbsp;1](http://127.0.0.1:38147/northwind/policy/src/commit/dca26254bbe7b318b8d544324d459e8528f7cf89/agents/cleo/personnel.yaml#L1)
- ➕ can now edit its own vault and run git · [line&nbsp;5](http://127.0.0.1:38147/northwind/policy/src/commit/dca26254bbe7b318b8d544324d459e8528f7cf89/agents/cleo/personnel.yaml#L5)
- ➕ can now read and answer its own mail · [line&nbsp;4](http://127.0.0.1:38147/northwind/policy/src/commit/dca26254bbe7b318b8d544324d459e8528f7cf89/agents/cleo/personnel.yaml#L4)

#### ⚠️ Warnings

- The sandbox is off, so no limit on paths or hosts holds for its commands.
- git can run any program, so this is a full shell.
- It can write instructions for its later runs, such as `CLAUDE.local.md`.
- Its commands can read its forge token and reach the forge and the office.

#### On merge

- create the restricted account agent-cleo
- create the private repo vault-cleo
- write `CLAUDE.md` and `.office/` in vault-cleo
- protect `vault-cleo/main` (its `CLAUDE.md` and `.office/` are read-only)
- grant agent-cleo write on vault-cleo

#### Notes

- The deny lists of 3 colleagues now hide the home of cleo.

<details><summary>Compiled settings: diff</summary>

**cleo**

```diff
@@ -0,0 +1,66 @@
+{
+  "settings": {
+    "permissions": {
+      "defaultMode": "default",
+      "disableBypassPermissionsMode": "disable",
+      "disableAutoMode": "disable",
+      "blockReadsOutsideWorkingDirectories": true,
+      "allow": [
+        "Edit(//srv/office/agents/cleo/vault/**)",
+        "Bash(git *)",
+        "mcp__office__mail_inbox",
+        "mcp__office__mail_read",
+        "mcp__office__mail_reply",
+        "mcp__office__mail_close"
+      ],
+      "deny": [
+        "Read(//var/lib/office/**)",
+        "Edit(//var/lib/office/**)",
+        "Read(//srv/office/agents/ada/**)",
+        "Edit(//srv/office/agents/ada/**)",
+        "Read(//srv/office/agents/ben/**)",
+        "Edit(//srv/office/agents/ben/**)",
+        "Read(//srv/office/agents/robot/**)",
+        "Edit(//srv/office/agents/robot/**)",
+        "Edit(//etc/**)",
+        "Edit(//srv/office/agents/cleo/vault/CLAUDE.md)",
+        "Edit(//srv/office/agents/cleo/vault/.office/**)",
+        "Bash(sudo *)",
+        "Bash(su *)",
+        "Bash(doas *)",
+        "WebSearch",
+        "WebFetch",
+        "Bash(curl *)",
+        "Bash(wget *)",
+        "mcp__office__mail_send",
+        "mcp__office__colleagues_list",
+        "mcp__office__office_overview",
+        "mcp__office__forge_list_prs",
+        "mcp__office__forge_open_pr",
+        "mcp__office__hr_agent_personnel",
+        "mcp__office__hr_propose_hire",
+        "mcp__office__hr_propose_change",
+        "mcp__office__artifact_publish",
+        "mcp__office__artifact_list",
+        "mcp__office__approval_request"
+      ]
+    },
+    "enableAllProjectMcpServers": false,
+    "env": {
+      "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
+      "GIT_SSL_CAINFO": "/etc/ssl/certs/ca-certificates.crt"
+    }
+  },
+  "mcp_tools": [
+    "mail_inbox",
+    "mail_read",
+    "mail_reply",
+    "mail_close"
+  ],
+  "token_scopes": [
+    "read:repository",
+    "write:issue",
+    "write:repository"
+  ],
+  "forge_grants": {}
+}
```

</details>

<details><summary>Compiled settings: whole</summary>

**cleo**

```json
{
  "settings": {
    "permissions": {
      "defaultMode": "default",
      "disableBypassPermissionsMode": "disable",
      "disableAutoMode": "disable",
      "blockReadsOutsideWorkingDirectories": true,
      "allow": [
        "Edit(//srv/office/agents/cleo/vault/**)",
        "Bash(git *)",
        "mcp__office__mail_inbox",
        "mcp__office__mail_read",
        "mcp__office__mail_reply",
        "mcp__office__mail_close"
      ],
      "deny": [
        "Read(//var/lib/office/**)",
        "Edit(//var/lib/office/**)",
        "Read(//srv/office/agents/ada/**)",
        "Edit(//srv/office/agents/ada/**)",
        "Read(//srv/office/agents/ben/**)",
        "Edit(//srv/office/agents/ben/**)",
        "Read(//srv/office/agents/robot/**)",
        "Edit(//srv/office/agents/robot/**)",
        "Edit(//etc/**)",
        "Edit(//srv/office/agents/cleo/vault/CLAUDE.md)",
        "Edit(//srv/office/agents/cleo/vault/.office/**)",
        "Bash(sudo *)",
        "Bash(su *)",
        "Bash(doas *)",
        "WebSearch",
        "WebFetch",
        "Bash(curl *)",
        "Bash(wget *)",
        "mcp__office__mail_send",
        "mcp__office__colleagues_list",
        "mcp__office__office_overview",
        "mcp__office__forge_list_prs",
        "mcp__office__forge_open_pr",
        "mcp__office__hr_agent_personnel",
        "mcp__office__hr_propose_hire",
        "mcp__office__hr_propose_change",
        "mcp__office__artifact_publish",
        "mcp__office__artifact_list",
        "mcp__office__approval_request"
      ]
    },
    "enableAllProjectMcpServers": false,
    "env": {
      "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
      "GIT_SSL_CAINFO": "/etc/ssl/certs/ca-certificates.crt"
    }
  },
  "mcp_tools": [
    "mail_inbox",
    "mail_read",
    "mail_reply",
    "mail_close"
  ],
  "token_scopes": [
    "read:repository",
    "write:issue",
    "write:repository"
  ],
  "forge_grants": {}
}
```

</details>
', '### Receipt

Merged by **alice** as `823f7b0`.

- ✅ applied: set up the account agent-cleo
- ✅ applied: set up vault-cleo, with `CLAUDE.md` written and protected
');
INSERT INTO public.reviewed VALUES (2, '545afc785c721d4c897a15b164162b8529eb28e9', 'Change some files', false, 'success', 'Valid and approved. High risk: office.yaml changes: leads loses bob.', 7, '<!-- policybot:review -->
### 🔴 High risk: `office.yaml` changes: leads loses bob

**Valid and approved.** Approved by alice.
Proposed by **bob** at `545afc7`: `Change some files`

**`office.yaml`**

- ➖ `leads` loses bob · [line&nbsp;20](http://127.0.0.1:38147/northwind/policy/src/commit/545afc785c721d4c897a15b164162b8529eb28e9/office.yaml#L20)

**robot** · `Robot Zoë`, `clerk`

- ➕ can now push branches and open pull requests on empty; cannot merge · [line&nbsp;9](http://127.0.0.1:38147/northwind/policy/src/commit/545afc785c721d4c897a15b164162b8529eb28e9/agents/robot/personnel.yaml#L9)

**ben** · `Ben Zoë`, `clerk`

- ➖ can no longer push branches and open pull requests on billing and empty (keeps read on billing)

#### ⚠️ Warnings

For robot:

- It lacks `vault.write`, but with the sandbox off git can still change its vault.
- Only branch protection keeps it from pushing to main; the deny rules do not.

#### On merge

- lower agent-ben to read on billing
- remove agent-ben from empty
- grant old-robot read on empty

#### Cautions

- old-robot is not given write on empty: empty has no branch main yet; push a first commit

<details><summary>Drift that was there already: 1 item, with or without this merge</summary>

- empty gets no rule while agents can be given only read on it

</details>

<details><summary>Compiled settings: diff</summary>

**robot**

```diff
@@ -8,5 +8,6 @@
       "allow": [
         "Bash(git *)",
-        "mcp__office__forge_list_prs"
+        "mcp__office__forge_list_prs",
+        "mcp__office__forge_open_pr"
       ],
       "deny": [
@@ -27,4 +28,7 @@
         "WebSearch",
         "Edit(//srv/office/agents/robot/vault/**)",
+        "Bash(git push * main)",
+        "Bash(git push * HEAD:main)",
+        "Bash(git push origin main)",
         "WebFetch",
         "Bash(curl *)",
@@ -37,5 +41,4 @@
         "mcp__office__colleagues_list",
         "mcp__office__office_overview",
-        "mcp__office__forge_open_pr",
         "mcp__office__hr_agent_personnel",
         "mcp__office__hr_propose_hire",
@@ -53,11 +56,14 @@
   },
   "mcp_tools": [
-    "forge_list_prs"
+    "forge_list_prs",
+    "forge_open_pr"
   ],
   "token_scopes": [
     "read:repository",
-    "write:issue"
+    "write:issue",
+    "write:repository"
   ],
   "forge_grants": {
+    "empty": "write",
     "shared": "read"
   }
```

**ben**

```diff
@@ -12,6 +12,5 @@
         "mcp__office__mail_reply",
         "mcp__office__mail_close",
-        "mcp__office__forge_list_prs",
-        "mcp__office__forge_open_pr"
+        "mcp__office__forge_list_prs"
       ],
       "deny": [
@@ -32,7 +31,4 @@
         "WebSearch",
         "Edit(//srv/office/agents/ben/vault/**)",
-        "Bash(git push * main)",
-        "Bash(git push * HEAD:main)",
-        "Bash(git push origin main)",
         "WebFetch",
         "Bash(curl *)",
@@ -41,4 +37,5 @@
         "mcp__office__colleagues_list",
         "mcp__office__office_overview",
+        "mcp__office__forge_open_pr",
         "mcp__office__hr_agent_personnel",
         "mcp__office__hr_propose_hire",
@@ -60,15 +57,12 @@
     "mail_reply",
     "mail_close",
-    "forge_list_prs",
-    "forge_open_pr"
+    "forge_list_prs"
   ],
   "token_scopes": [
     "read:repository",
-    "write:issue",
-    "write:repository"
+    "write:issue"
   ],
   "forge_grants": {
-    "billing": "write",
-    "empty": "write"
+    "billing": "read"
   }
 }
```

</details>

<details><summary>Compiled settings: whole</summary>

**robot**

```json
{
  "settings": {
    "permissions": {
      "defaultMode": "default",
      "disableBypassPermissionsMode": "disable",
      "disableAutoMode": "disable",
      "blockReadsOutsideWorkingDirectories": true,
      "allow": [
        "Bash(git *)",
        "mcp__office__forge_list_prs",
        "mcp__office__forge_open_pr"
      ],
      "deny": [
        "Read(//var/lib/office/**)",
        "Edit(//var/lib/office/**)",
        "Read(//srv/office/agents/ada/**)",
        "Edit(//srv/office/agents/ada/**)",
        "Read(//srv/office/agents/ben/**)",
        "Edit(//srv/office/agents/ben/**)",
        "Read(//srv/office/agents/cleo/**)",
        "Edit(//srv/office/agents/cleo/**)",
        "Edit(//etc/**)",
        "Edit(//srv/office/agents/robot/vault/CLAUDE.md)",
        "Edit(//srv/office/agents/robot/vault/.office/**)",
        "Bash(sudo *)",
        "Bash(su *)",
        "Bash(doas *)",
        "WebSearch",
        "Edit(//srv/office/agents/robot/vault/**)",
        "Bash(git push * main)",
        "Bash(git push * HEAD:main)",
        "Bash(git push origin main)",
        "WebFetch",
        "Bash(curl *)",
        "Bash(wget *)",
        "mcp__office__mail_send",
        "mcp__office__mail_inbox",
        "mcp__office__mail_read",
        "mcp__office__mail_reply",
        "mcp__office__mail_close",
        "mcp__office__colleagues_list",
        "mcp__office__office_overview",
        "mcp__office__hr_agent_personnel",
        "mcp__office__hr_propose_hire",
        "mcp__office__hr_propose_change",
        "mcp__office__artifact_publish",
        "mcp__office__artifact_list",
        "mcp__office__approval_request"
      ]
    },
    "enableAllProjectMcpServers": false,
    "env": {
      "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
      "GIT_SSL_CAINFO": "/etc/ssl/certs/ca-certificates.crt"
    }
  },
  "mcp_tools": [
    "forge_list_prs",
    "forge_open_pr"
  ],
  "token_scopes": [
    "read:repository",
    "write:issue",
    "write:repository"
  ],
  "forge_grants": {
    "empty": "write",
    "shared": "read"
  }
}
```

**ben**

```json
{
  "settings": {
    "permissions": {
      "defaultMode": "default",
      "disableBypassPermissionsMode": "disable",
      "disableAutoMode": "disable",
      "blockReadsOutsideWorkingDirectories": true,
      "allow": [
        "Bash(git *)",
        "mcp__office__mail_inbox",
        "mcp__office__mail_read",
        "mcp__office__mail_reply",
        "mcp__office__mail_close",
        "mcp__office__forge_list_prs"
      ],
      "deny": [
        "Read(//var/lib/office/**)",
        "Edit(//var/lib/office/**)",
        "Read(//srv/office/agents/ada/**)",
        "Edit(//srv/office/agents/ada/**)",
        "Read(//srv/office/agents/cleo/**)",
        "Edit(//srv/office/agents/cleo/**)",
        "Read(//srv/office/agents/robot/**)",
        "Edit(//srv/office/agents/robot/**)",
        "Edit(//etc/**)",
        "Edit(//srv/office/agents/ben/vault/CLAUDE.md)",
        "Edit(//srv/office/agents/ben/vault/.office/**)",
        "Bash(sudo *)",
        "Bash(su *)",
        "Bash(doas *)",
        "WebSearch",
        "Edit(//srv/office/agents/ben/vault/**)",
        "WebFetch",
        "Bash(curl *)",
        "Bash(wget *)",
        "mcp__office__mail_send",
        "mcp__office__colleagues_list",
        "mcp__office__office_overview",
        "mcp__office__forge_open_pr",
        "mcp__office__hr_agent_personnel",
        "mcp__office__hr_propose_hire",
        "mcp__office__hr_propose_change",
        "mcp__office__artifact_publish",
        "mcp__office__artifact_list",
        "mcp__office__approval_request"
      ]
    },
    "enableAllProjectMcpServers": false,
    "env": {
      "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
      "GIT_SSL_CAINFO": "/etc/ssl/certs/ca-certificates.crt"
    }
  },
  "mcp_tools": [
    "mail_inbox",
    "mail_read",
    "mail_reply",
    "mail_close",
    "forge_list_prs"
  ],
  "token_scopes": [
    "read:repository",
    "write:issue"
  ],
  "forge_grants": {
    "billing": "read"
  }
}
```

</details>
', '### Receipt

Merged by **alice** as `9ef4e98`.

- ⏸️ withheld: grant old-robot write on empty — old-robot is not given write on empty: empty has no branch main yet; push a first commit
- ✅ applied: protect the default branch of billing
- ✅ applied: grant agent-ben read on billing
- ✅ applied: remove agent-ben from empty
');

INSERT INTO public.runs VALUES (1, 'ada', 'operator:olga', '2026-12-27 10:56:45.529611', '2026-12-27 10:56:46.227458', 'finished', 0.75, 5, 7, NULL);

INSERT INTO public.sign_ins VALUES ('afb3e07ec79763728410c91416ea4a00c0967f3e43e1a4ca0169e5df678aaa4b', 2, '2026-12-27 22:57:22.008954');

INSERT INTO public.steps VALUES (1, '2026-12-27 10:55:35.730424', '2f79d7a29543048b88b93017de8e83d6f814df73', NULL, NULL, 'operator:olga', '[]', NULL, '\x789cc5554b6edb3010bd8ac065a04896e3c40977696ed0eeea1a06258e2da214a992949320309083b407287a8cdca427e90c253b72d21468377516e67c389c79ef8df3c0ec7aad2a60fc816dc179650de345caacdb30ce8c75a1be5546b294b556abea7ee5a0b518e92d74af3113569dd3e8ac4368799e17d37936c1bf829f5d16b33926f56fbc95359bcdafce314bb4adb3d404e30b26347595b2d2966c99320d42fece4fed447fa9b4566683915a18595afb198fbe160ea87968da70dfe76f15dc7a1ab701a9ba86f1095e519b1ac7dee1c9fa40412acab06077476562c53bc6d7427b403b88002ba91ce6e45be172adca7cc0914a34e0f751efb64324171b30c1634225566567a4064a8050e5deebbc02177c5e89533a28bc804ff8ac7281ed680ed07a85e8ac9586d8bceba8cf05d6721b9b606a604b4cacd06d9b55255a8180a8a0866cf0205c55d35982af9c6a43649add88f5d377ec49994a7792b2170f3da79943c8fbcb03c4076097bb5dfac00c840c36583a064f32b8134dab2123e92c7794c384b46d84d3d9d2e281592d4ffb730cf788605c48415f5e77243bb252664443085d4b917cb44f3fd0e36cc4acd2e022bb4843473c892aa82dc4297c705d45b391ff465b0f49a82169ac0975f6c97c10f7c9cfc7afd21af8f9f82da39a9d8962b0924a63205c7b2a4e0e52abb706072512ca4e6e204e2385d2f7abce233c93ec3cdd5f46b1c915e2df52766b6f7b252f065d0b8d887ee988a994a114176300d397f86158900e70b4aced4aad7cbdbf16c51065f44c3dba7bd26e9d0a713d8675a0c856743a1c22d155bb0c7b425e0f9e0667ea291f3b3cc4dd3f899e5ec7474923a58c166f490bab4cafbd9ec662cfdef4254b670307b36784e734dc58c157e9d110bcc09d3df4979ca0a3484713f0629a1e75cb0b7c6534332ff0b557f8f2e23c7d4d162f2ed21155c93151bc98a72314920306a3406c3ad933c2a79361a19311837c3aa58d28c18cf680acc31ebc03f3af7bf05ae6b026389f656e3aad471227f348c26f8beb956e8e53871fde3f0be298ecb3232a676fa0f802ddfe1d7e49200e3f3607187bfb00e47b32ff37940362c33fa8bfc56724b8a102bfd8e1e717c4a798b2', true);
INSERT INTO public.steps VALUES (2, '2026-12-27 10:56:12.529348', '823f7b03d9a9a158a68faa4590eb93c47e654e75', 1, 'ada', 'alice', '[]', NULL, '\x789cc5555d6edb3810be8ac0c7409522c7a95bbeb5b941fbd6343028716c114b912a49390902033dc8f600c51e2337c9497686946d296916d85d60d77e30e787a399effb467e6076b3510d30fec076e0bcb286f12a67d66d1967c6bad0de2a2359ce7aab5573bf76d05b8c240bdd1bcc84f5e0343adb107a5e96d562559ce3b7e217efaae50a93d2335ecb5a2e57ef2f314bf4bdb3d404e3d74c68ea2a67b5add94dce3408f92b3fb513fdb5d25a992d465a61646ded6f78f4ad7040cd43d787fb94bf5370eb69dc0ea41a3ac6cff18adab638f61e4fd6070a52518605873b2a132bde31be11da03da4104584be530a7dc09576a5597238e54a2037f887ab71b23a5d882091e131ab1ae072335500284a6f45e970db8e0cb46bca183c20bf8085f342eb03dcd015aaf119d8dd2109b7703f5798db5dcd666981ad80d2636e8b6ddba11bd4040545063367810ae69e92cc1374ef52132cdaec4e6f127f6a44ca30749d9d70f89d3c221e4e9f208f111d89bfd3e7f600642015b2c1d836705dc89aed75090746ef694c384b47d84d3d9dae281592ddfa4730c2744302ea4a01faf07921d593933a223843e48917db18f7fa0c7d98859a3c1457691868178124d503b8853f8e086866623ff95b61eb2d042d65913dae2abf92ceeb3a7efbf4b6be0e9fb8f826a0e268ac14a2a8d81f0c1537172905abd35382891500f720b711a2994be5f0f1ee1392f2ef3c365149b5c23fe3d65f7f63629f93ab117793f7195239cae4046115bea3c7ad202088dd07f1b286df4273e6e9d0a51f9a3d22932e1207f4e01867762d0e17831ba3aec3d513b3a923a672e410a44508b7ea8b5f2edecae87f83a389b7436de3de983165699a4bd446375606ff19ca58b9183e509e115613555f0fb7c360aaf70678fcd6467e8a8f2c964bc5ae4b3b978854f99e0cd2b7cda8b29797599bfe480576ff309ced91c655eadf2090ad911834920369d1d68e38bf371a1b38920f862411b518399ec0159c73df808e69feec14b99c386e03cc9dc0c5a4f244ee64cc273051edea6bf50d32b52fd6b41ccc9be9851b97c05c567e8a696f83b021171b11314a37984f12a59ff3d842fa07abe9cff0aa3d97a5c120ae32bf70843b28f387c22f3ff16d408c7f837fd771198acdd5881bfdde3e74f9659edad', true);
INSERT INTO public.steps VALUES (3, '2026-12-27 10:56:23.605028', '9ef4e98517030630bef01d44c8a1ced61dc071a0', 2, 'bob', 'alice', '["alice"]', NULL, '\x789ccd555d6edb3810be8ac0c7409522c7a9377c6b7383f6add9c0a0c4b14594225592721204067a90ed018a1ea337e9493a432a8a14630b74f761d77e30e787a399effb467e6476b7530d30fec80ee0bcb286f12a67d6ed1967c6bad0de292359ce7aab55f3b075d05b8c240bdd3bcc84ede0343adb107a5e96d56a539ce3b7e2177f54eb0d26a567fc5dd67abdb9bac42cd1f7ce52138cdf30a1a9ab9cd5b666b739d320e4cc8f1e6a247a6aa5b5327bcc6d8591b5b51ff1e85be180da86ae0f0f29ffa0e0ced3a01d4835748c9fe315b56f71e0239eac0f14a4a20c0b0ef7542656bc677c27b407b48308b095ca614e7910aed4aa2e4704a94407fe29eadd618c94620f26784c68c4b61e8cd44009109ad27b5d36e0822f1bf18a0e0a2fe0237cd1b8c08e340768bd455c764a436cde0dd4e70dd6727b9b616a60b798d8a0db76db46f4020151418dd9e041b8a6a5b304df38d587c831bb16bbef5fb127651a3d48cabe794c6c160ec14e97478827606f8fc7fc91190805ecb1740c9e15702fba5e4341a2b93d520e13d2f6114e676b8b0766b57c95ce319c10c1b890827ebc1e487064e5cc888e107a2345f6c17eff861e6723668d0617d9451a06e24934411d204ee1831b1a9a8dfcd7da7ac8420b59674d688b3fcd7bf190fdf8fc97b4067e7cfe5250cdc144315849a53110de782a4e0ed2a9b706072512ea41ee214e2385d20fdbc1233ce7c565fe7419c526b7887f4fd9bdbd4b1abe49ec45de9fb9ca114e5720a3882d751e3d49fa4223f49f064a1bfd898f3ba742dc8551e914997190bfa400c30731e8305d8cae0e7b4fd48e8ea4ce854b900211d4a21f6aad7cbbb8eb21be08ce669d8d779ff541abaa4cd25ea2b17a626ff592a58b9183f533c21bc26aaee0ab7c310aaf7067a766b2337454f96c325eadf2c55cbcc2a7ccf0e6153eed644a5e5de6a71cf0ea753ec3395ba2ccab4d3e43219b30980562d3d9136d7c753e2e743613045fad68236a30b33d206bda83b760fee91e9cca1c7604e7b3cccda0f54ce2642e247ca29a05f193227fcdfb92d38b0563eb058a13561b0205e7b43354a239c1729dacff01242f97ed5f81b190fb25a130be422718923de1f08eccff4e200b3d8c7fbba7afaef16ff83791990963accc5f2f772bd5e55747fcfc04925ceaed', false);
INSERT INTO public.steps VALUES (4, '2026-12-27 10:56:59.559973', 'b541e21c2fca43a68438585a80493b1850922d8e', NULL, NULL, NULL, '[]', 'it was pushed, not merged', '\x789ccd555d6ed43010be4ae4c72a4d9aed96a57e83de00de58aa9513cf6e2c1c3bd8ceb655b5520f0207401c839b7012669c6c9a5040022144f7a19e1f8f67beef9bdd7b66b75b5501e3f76c0fce2b6b182f5266dd8e7166ac0bf58d3292a5acb55a55771b07adc5486fa17b8b99b0e99c46671d42cbf3bc58acb233fc14fcfc79b15c6152ffc6cfb296cbd5e5056689b675969a607ccd84a6ae5256da925da74c8390133f7aa891e82995d6caec30b7164696d6bec3a3af85036a1b9a36dcf5f97b05379e066d40aaae61fc0cafa85d8d031ff0647da020156558b0bba532b1e22de35ba13da01d44808d540e73f2bd70b956653e2048251af0c7a877fb21928b1d98e031a1129bb23352032540a872ef755e810b3eafc4291d145ec0277c56b9c00e340768bd415cb64a436cde75d4e71a6bb99d4d3035b06b4cacd06d9b4d255a8180a8a0866cf0205c55d35982af9c6a43e4985d89ed974fd8933295ee2465afef7b36338760f79707884760af0f87f49e190819ecb0740c9e64702b9a564346a2b93e500e13d2b6114e674b8b0766b53cedcf31dc2382712105fdf3ba23c1919532231a42e88514c91bfbe5337a9c8d98551a5c641769e888275105b58738850faeab6836f25f69eb210935248d35a1cede9ad7e22ef9faf0415a035f1f3e6654b333510c5652690c84179e8a938374eaadc1418984b2933b88d348a1f4dda6f308cf5976911e2fa3d8e406f16f29bbb537bd86d7acc1f4cc43dc9f1314e19aed45a74376e354a0aea3ab7619f28b488f9e782d92303826b44c544e1141924114b2b62bb5f2f5f1c684a2f47b8630dc0b73f646545ad4e8a3aec6a78f0d1f772d3e1dd75550a7ef3b4aa742b4aacaf4daeb692c8eec2dbe67e97ce060f988f08ade9f2af8329d41c60bdcd911d5e4041d453ac18b178b74361c2ff09509c2bcc0d79e80c68b8bf4e93cbc78964e804ce630f262954e8849465a2681d87472048d2fce86854e2620f3c58236a20433d903b2c63d7809e64ff7e0a9cc614b703ecadc745a4f244ee64cc233e94de99f8bf4d7bccf393d9f31b69ca13862b52250704e3b41259a232c57bdf5ef21f9c10eff45306672bf201486afd01186de1e717845e67f2290e167f7e917c7f033fc9bc84c843154e6cfe6bbd5d7e59707fcfb069ab1eaed', true);
INSERT INTO public.steps VALUES (5, '2026-12-27 10:56:59.77098', 'b541e21c2fca43a68438585a80493b1850922d8e', NULL, NULL, 'operator:olga', '[]', NULL, '\x789ccd565d6edb3810be8ac0c7409522c7a91bbeb5d913b46feb350c4a1c5b4429524b524e82c0400fb27b80c51ea337e9497686921529ee0f5a6c179b3c84f3c3e1ccf77d63e791d9dd4e55c0f8233b80f3ca1ac68b9459b7679c19eb427da78c64296bad56d5c3d6416b31d25be8de61266c3ba7d15987d0f23c2f16abec127f0b7ef5aa58ae30a97fe34b59cbe5eae61ab344db3a4b4d30be66425357292b6dc93629d320e4c48f1e6a247a4aa5b5327bccad8591a5b5eff1e86be180da86a60d0f7dfe41c19da7411b90aa6b18bfc42b6a5fe3c0473c591f2848451916eceea94cac78cff84e680f680711602b95c39cfc205cae55990f08528906fc29eadd6188e4620f26784ca8c4b6ec8cd4400910aadc7b9d57e082cf2bf1820e0a2fe0133eab5c60479a03b4de222e3ba52136ef3aea738db5dcde26981ad806132b74db665b895620202aa8211b3c0857d57496e02ba7da103966b762f7f12fec49994a7792b2d78f3d9b9943b0fbcb03c423b09be3317d640642067b2c1d831719dc8ba6d59091683647ca6142da36c2e96c69f1c0ac962ffa730cf788605c48417fbcee487064a5cc8886107a2d45f2abfdf8377a9c8d98551a5c641769e888275105758038850faeab6836f2df6aeb210935248d35a1ce7e33efc443f2e9c31fd21af8f4e1cf8c6a76268ac14a2a8d81f0da537172904ebd353828915076720f711a29947ed8761ee1b9ccaed3d365149bdc22fe2d65b7f6aed7f09a35989e7988fb7381225cb383e874c8ee9c0ad47574d52e437e11e9d113af451206c7849689ca292248328842d676a556be3edd9850943e6708c3bd30676f44a5458d3ee98a1e884b29a89fdf3b72ce5a3a0d72dac10dadaa32bdf67a1a8b137b8be72c5d0d1c2c9f105ed1fb5305dfa433c878813b3ba29a5ca0a3482778f16291ce86e305be32419817f8da1968bcb84ecf27e5c5cb74026432879117ab74424c32d23209c4a69313387c71392c743201992f16b4112598c91e9035eec11b303fba07e732871dc1f92473d3693d9138993309cfa437d27c26d2aff33ee7f46ac6d87286e288d58a40c139ed0495688eb0dcf6d67f0fc96776f85f046326f76b42418aa934c81a31f8457c531a015ca30c7ea7c89f81c5f70c7e6ae9ea3906cb190671e6e16b639cbab7c7b9df92f93f598ae15f8df30fc5e15f8fef54c3641986cafce5fcf3a4afcb6f8ef8f30f1a423ab1', true);

INSERT INTO public.suspensions VALUES ('cleo', '2026-12-27 10:57:29.138266', 'operator:olga', 'Odd');

INSERT INTO public.threads VALUES (1, '2026-12-27 10:56:29.595176', 10, 1, 'ada', 'ben', 'Q3', 'ada', false);
INSERT INTO public.threads VALUES (2, '2026-12-27 10:56:29.910977', 10, 2, 'ada', 'ben', 'Q4', 'ben', true);

INSERT INTO public.tokens VALUES (1, '852cc208a818ed1698cb2428dc4f879fad501e782fa65f48e4f2a2c48b621dc8', 'ada', NULL, '[]', '', 'operator:olga', '2026-12-27 10:55:54.076325', NULL, NULL);
INSERT INTO public.tokens VALUES (2, '517fd4222ee7e09446d7f24ffa44a0af9f733b558e962022e67894d82443861e', 'ben', NULL, '[]', '', 'operator:olga', '2026-12-27 10:55:56.417922', NULL, NULL);
INSERT INTO public.tokens VALUES (3, '0d21505ff32a7c9c31fe16d301fec738334c086d0291db4fe888cb52ff1ba7a6', NULL, 'alice', '["agent:suspend", "approval.decide", "audit:read", "event:subscribe", "policy:read", "reconcile:run", "token:admin"]', 'for the day', 'operator:olga', '2026-12-27 10:55:58.814824', NULL, NULL);
INSERT INTO public.tokens VALUES (4, '47771a8c1be7d3bf05f62677941ea50a9bee032e221d1b1a7334caa1e46e6524', NULL, 'bi', '["audit:read"]', '', 'alice', '2026-12-27 10:56:36.242214', '2026-12-27 11:56:36.238627', '2026-12-27 10:56:36.372946');
INSERT INTO public.tokens VALUES (5, 'c8e56feb652dc9a3967674fef69ffbeec329e162874d3e261488c4d21fafce43', 'ada', NULL, '[]', 'for one run', 'operator:olga', '2026-12-27 10:56:45.518444', '2026-12-27 12:06:45.513941', '2026-12-27 10:56:46.148964');

SELECT pg_catalog.setval('public.approval_requests_id_seq', 4, true);

SELECT pg_catalog.setval('public.artifacts_id_seq', 1, true);

SELECT pg_catalog.setval('public.chores_id_seq', 10, true);

SELECT pg_catalog.setval('public.findings_id_seq', 5, true);

SELECT pg_catalog.setval('public.ledger_id_seq', 121, true);

SELECT pg_catalog.setval('public.runs_id_seq', 1, true);

SELECT pg_catalog.setval('public.steps_id_seq', 5, true);

SELECT pg_catalog.setval('public.threads_id_seq', 2, true);

SELECT pg_catalog.setval('public.tokens_id_seq', 5, true);

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (login);

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_user_id_key UNIQUE (user_id);

ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);

ALTER TABLE ONLY public.anchor
    ADD CONSTRAINT anchor_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.approval_requests
    ADD CONSTRAINT approval_requests_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.artifacts
    ADD CONSTRAINT artifacts_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.bindings
    ADD CONSTRAINT bindings_pkey PRIMARY KEY (kind, name);

ALTER TABLE ONLY public.chores
    ADD CONSTRAINT chores_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (result);

ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.kept_rules
    ADD CONSTRAINT kept_rules_pkey PRIMARY KEY (repo_id, name);

ALTER TABLE ONLY public.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.masked_grants
    ADD CONSTRAINT masked_grants_pkey PRIMARY KEY (repo_id, agent);

ALTER TABLE ONLY public.oauth_client
    ADD CONSTRAINT oauth_client_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.origins
    ADD CONSTRAINT origins_pkey PRIMARY KEY (agent, capability, target, step_id);

ALTER TABLE ONLY public.proposals
    ADD CONSTRAINT proposals_number_key UNIQUE (number);

ALTER TABLE ONLY public.proposals
    ADD CONSTRAINT proposals_pkey PRIMARY KEY (branch);

ALTER TABLE ONLY public.reviewed
    ADD CONSTRAINT reviewed_pkey PRIMARY KEY (number);

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (hash);

ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pull_key UNIQUE (pull);

ALTER TABLE ONLY public.suspensions
    ADD CONSTRAINT suspensions_pkey PRIMARY KEY (agent);

ALTER TABLE ONLY public.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);

CREATE INDEX ix_accounts_agent ON public.accounts USING btree (agent);

CREATE INDEX ix_approval_requests_agent ON public.approval_requests USING btree (agent);

CREATE INDEX ix_approval_requests_open ON public.approval_requests USING btree (open);

CREATE INDEX ix_approval_requests_state ON public.approval_requests USING btree (state);

CREATE INDEX ix_artifacts_agent ON public.artifacts USING btree (agent);

CREATE INDEX ix_ledger_agent ON public.ledger USING btree (agent);

CREATE INDEX ix_ledger_kind ON public.ledger USING btree (kind);

CREATE INDEX ix_proposals_proposer ON public.proposals USING btree (proposer);

CREATE INDEX ix_reviewed_open ON public.reviewed USING btree (open);

CREATE INDEX ix_runs_agent ON public.runs USING btree (agent);

CREATE INDEX ix_runs_ended_at ON public.runs USING btree (ended_at);

CREATE INDEX ix_steps_commit ON public.steps USING btree (commit);

CREATE INDEX ix_steps_settled ON public.steps USING btree (settled);

CREATE INDEX ix_threads_recipient ON public.threads USING btree (recipient);

CREATE INDEX ix_threads_sender ON public.threads USING btree (sender);

CREATE INDEX ix_tokens_agent ON public.tokens USING btree (agent);

CREATE TRIGGER ledger_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.ledger FOR EACH STATEMENT EXECUTE FUNCTION public.ledger_refuse();

ALTER TABLE ONLY public.chores
    ADD CONSTRAINT chores_step_id_fkey FOREIGN KEY (step_id) REFERENCES public.steps(id);

ALTER TABLE ONLY public.origins
    ADD CONSTRAINT origins_step_id_fkey FOREIGN KEY (step_id) REFERENCES public.steps(id);

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_token_id_fkey FOREIGN KEY (token_id) REFERENCES public.tokens(id);

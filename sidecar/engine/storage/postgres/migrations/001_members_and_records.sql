-- A token is kept as its SHA-256, and is NULL once revoked. The id is random, and is the public part of the token.
CREATE TABLE members (
    id text COLLATE "C" PRIMARY KEY, name text NOT NULL, folded text NOT NULL UNIQUE, token bytea UNIQUE,
    added_at timestamptz NOT NULL DEFAULT now());
-- `due` is when a member will have paid for their requests of one kind. A crash may forget it.
CREATE UNLOGGED TABLE allowances (
    member text COLLATE "C", kind text, due timestamptz NOT NULL, PRIMARY KEY (member, kind));
-- An absent agent or workspace is ''. Times named `micros` and `since` count microseconds since 1970.
CREATE TABLE shares (
    member text COLLATE "C" REFERENCES members, agent text COLLATE "C", workspace text COLLATE "C",
    since bigint NOT NULL, PRIMARY KEY (member, agent, workspace));
CREATE INDEX shares_by_workspace ON shares (workspace, agent);

-- Some of a member's records in one workspace, all of them private or all shared. Every index begins with the part,
-- so a search reads nothing that its reader may not see, and sharing or moving only relabels parts.
CREATE TABLE parts (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, member text COLLATE "C" NOT NULL REFERENCES members,
    agent text COLLATE "C" NOT NULL, workspace text COLLATE "C" NOT NULL, shared boolean NOT NULL,
    records bigint NOT NULL DEFAULT 0, length bigint NOT NULL DEFAULT 0);
CREATE INDEX parts_by_member ON parts (member, workspace);
CREATE INDEX parts_shared ON parts (workspace, agent) WHERE shared;

CREATE TABLE ledger (member text COLLATE "C", id text COLLATE "C", PRIMARY KEY (member, id));
CREATE SEQUENCE bodies;
-- `data` is the rest of the record as JSON. It is no `jsonb`, which refuses a NUL and half of a surrogate pair.
CREATE TABLE records (
    body bigint PRIMARY KEY, seq bigint NOT NULL, micros bigint NOT NULL, analyser bigint NOT NULL,
    template bigint NOT NULL, part integer NOT NULL, length integer NOT NULL, dropped boolean NOT NULL,
    id text COLLATE "C" NOT NULL, session text COLLATE "C", folder bytea NOT NULL DEFAULT '', data bytea NOT NULL,
    analysis bytea NOT NULL, terms bigint[] NOT NULL);
CREATE INDEX records_by_folder ON records (part, sha256(folder));
CREATE INDEX records_by_id ON records (part, id);
CREATE INDEX records_by_time ON records (part, micros, seq);
CREATE INDEX records_by_session ON records (part, session, micros, seq) INCLUDE (body) WHERE session IS NOT NULL;
CREATE INDEX records_by_analyser ON records (analyser, body);
-- A row for each flag that a record has.
CREATE TABLE flags (
    body bigint, micros bigint NOT NULL, template bigint NOT NULL, part integer NOT NULL, flag integer,
    PRIMARY KEY (body, flag));
CREATE INDEX flags_by_time ON flags (part, flag, micros, body);

-- The word index. A term is a hash, and a posting has all that is needed to score it. Scans of the index alone need
-- a recent vacuum, however large the table is.
CREATE TABLE terms (term bigint, part integer, records integer NOT NULL, PRIMARY KEY (part, term)) WITH (fillfactor = 80);
CREATE TABLE postings (
    term bigint, body bigint, micros bigint NOT NULL, template bigint NOT NULL, part integer, length integer NOT NULL,
    flags smallint NOT NULL, count smallint NOT NULL,
    PRIMARY KEY (part, term, body) INCLUDE (micros, template, length, flags, count))
    WITH (autovacuum_vacuum_insert_scale_factor = 0.02);

-- The analyses and the sets of models that bridges run. The id is a hash of the kind and the name.
CREATE TABLE versions (
    id bigint PRIMARY KEY, kind text NOT NULL, name text NOT NULL, first_seen timestamptz NOT NULL DEFAULT now(),
    last_seen timestamptz NOT NULL DEFAULT now());
CREATE TABLE unembedded (
    embedder bigint, body bigint, leased_until timestamptz NOT NULL DEFAULT '-infinity', PRIMARY KEY (body, embedder));
CREATE TABLE vectors (
    body bigint, embedder bigint, part integer NOT NULL, space text COLLATE "C", passages bytea NOT NULL,
    data bytea NOT NULL, PRIMARY KEY (body, embedder, space));
ALTER TABLE vectors ALTER data SET STORAGE MAIN;
-- A sketch is the signs of one passage's vector.
CREATE TABLE sketches (
    body bigint NOT NULL, embedder bigint NOT NULL, part integer NOT NULL, space text COLLATE "C" NOT NULL,
    signs bit varying NOT NULL)
    WITH (autovacuum_vacuum_insert_scale_factor = 0.02);
CREATE INDEX sketches_by_part ON sketches (part, embedder, space, body) INCLUDE (signs);
-- Each names an HNSW index, `graph_<id>`, over the sketches of a large project.
CREATE TABLE graphs (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, embedder bigint NOT NULL, space text NOT NULL,
    parts integer[] NOT NULL, ready boolean NOT NULL DEFAULT false);

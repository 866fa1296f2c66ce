"""The tables of `sessions.db`, as the migrations that make them."""

# Append only: entry N takes a file from version N to version N + 1.
MIGRATIONS = (
    """
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, root TEXT NOT NULL, title TEXT NOT NULL, updated REAL NOT NULL
    );
    CREATE INDEX sessions_by_root ON sessions (root, updated);
    CREATE TABLE entries (
        session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        seq INTEGER NOT NULL, turn TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (session, seq)
    );
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY, root TEXT NOT NULL, turn TEXT NOT NULL, state TEXT NOT NULL,
        owner INTEGER NOT NULL, created REAL NOT NULL, size INTEGER NOT NULL
    );
    CREATE TABLE change_files (
        change INTEGER NOT NULL REFERENCES changes (id) ON DELETE CASCADE,
        path BLOB NOT NULL, mode INTEGER, in_buffer INTEGER NOT NULL, before BLOB, after BLOB
    );
    CREATE INDEX change_files_by_change ON change_files (change)
    """,
    """
    ALTER TABLE changes ADD COLUMN session TEXT NOT NULL DEFAULT '';
    ALTER TABLE changes ADD COLUMN undoing INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE changes ADD COLUMN lost TEXT NOT NULL DEFAULT '';
    UPDATE changes SET session = coalesce((SELECT session FROM entries WHERE entries.turn = changes.turn), '');
    CREATE INDEX changes_by_turn ON changes (turn);
    CREATE INDEX changes_by_root ON changes (root, state, undoing)
    """,
    """
    UPDATE sessions SET title = substr(title, 1, instr(title, ' <context>') - 1) WHERE instr(title, ' <context>') > 1;
    CREATE TABLE indexed_sessions (
        number INTEGER PRIMARY KEY, session TEXT NOT NULL UNIQUE REFERENCES sessions (id) ON DELETE CASCADE,
        as_of REAL NOT NULL
    );
    CREATE VIRTUAL TABLE session_words USING fts5 (words);
    CREATE TABLE memories (
        id INTEGER PRIMARY KEY AUTOINCREMENT, root TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL,
        updated REAL NOT NULL
    );
    CREATE VIRTUAL TABLE memory_words USING fts5 (text, tokenize = porter);
    CREATE TABLE extractions (
        session TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
        through INTEGER NOT NULL DEFAULT 0, usage TEXT NOT NULL DEFAULT '{}'
    )
    """,
    """
    ALTER TABLE sessions ADD COLUMN parent TEXT REFERENCES sessions (id) ON DELETE CASCADE;
    CREATE INDEX sessions_by_parent ON sessions (parent)
    """,
    """
    CREATE TABLE tasks (
        id TEXT PRIMARY KEY, root BLOB NOT NULL, brief TEXT NOT NULL, recurrence TEXT NOT NULL DEFAULT 'null',
        state TEXT NOT NULL, due REAL, added REAL NOT NULL, seconds REAL NOT NULL DEFAULT 0,
        gate_files TEXT NOT NULL DEFAULT '{}', automation TEXT REFERENCES tasks (id), occurrence REAL,
        UNIQUE (automation, occurrence)
    );
    CREATE INDEX tasks_by_root ON tasks (root, due);
    CREATE TABLE timeline (
        id INTEGER PRIMARY KEY, task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
        time REAL NOT NULL, body TEXT NOT NULL
    );
    CREATE INDEX timeline_by_task ON timeline (task);
    ALTER TABLE changes ADD COLUMN call TEXT NOT NULL DEFAULT ''
    """,
    """
    CREATE TABLE batch_rows (
        batch TEXT NOT NULL, item TEXT NOT NULL, result TEXT NOT NULL, turn TEXT NOT NULL, PRIMARY KEY (batch, item)
    )
    """,
)

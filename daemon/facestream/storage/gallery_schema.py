"""The migrations of `gallery.db`. `MIGRATIONS[n]` upgrades format n to n + 1."""

MIGRATIONS = [
    """
    CREATE TABLE people (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        name_key TEXT NOT NULL,
        consent TEXT,
        expires TEXT,
        least_score REAL NOT NULL DEFAULT 0
    );
    CREATE INDEX people_by_name ON people (name_key, id);
    CREATE INDEX people_by_expiry ON people (expires) WHERE expires IS NOT NULL;
    CREATE TABLE photos (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person TEXT NOT NULL REFERENCES people ON DELETE CASCADE,
        digest BLOB NOT NULL,
        quality REAL NOT NULL,
        portrait BLOB NOT NULL
    );
    CREATE INDEX photos_by_person ON photos (person, digest);
    CREATE TABLE coordinates (
        photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
        model TEXT NOT NULL,
        packed BLOB NOT NULL,
        UNIQUE (photo, model)
    );
    CREATE TABLE changes (
        revision INTEGER PRIMARY KEY AUTOINCREMENT,
        time REAL NOT NULL,
        action TEXT NOT NULL,
        person TEXT NOT NULL,
        merged_into TEXT
    );
    CREATE INDEX changes_by_person ON changes (person);
    """,
    """
    ALTER TABLE people ADD COLUMN consent_declined INTEGER NOT NULL DEFAULT 0;
    -- Format 1 stored a refusal as an ordinary consent note.
    UPDATE people SET consent_declined = 1 WHERE lower(consent)
        IN ('no', 'n', 'false', '0', 'declined', 'denied', 'refused', 'revoked', 'withdrawn');
    ALTER TABLE photos ADD COLUMN is_primary INTEGER NOT NULL DEFAULT 1;
    CREATE INDEX photos_by_digest ON photos (digest);
    CREATE INDEX changes_by_target ON changes (merged_into) WHERE merged_into IS NOT NULL;
    CREATE TABLE tombstone_keys (key BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE tombstones (keyed_hash BLOB PRIMARY KEY, time REAL NOT NULL) WITHOUT ROWID;
    CREATE TABLE unverified_portraits (photo INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE);
    INSERT INTO unverified_portraits SELECT id FROM photos;
    CREATE TABLE former_values (
        person TEXT REFERENCES people ON DELETE CASCADE,
        field TEXT,
        digest BLOB,
        PRIMARY KEY (person, field, digest)
    ) WITHOUT ROWID;
    -- The names before earlier renames and merges are unknown, so they get the digest that matches any name.
    INSERT INTO former_values SELECT id, 'name', x'' FROM people
        WHERE id IN (SELECT coalesce(merged_into, person) FROM changes WHERE action IN ('renamed', 'merged'));
    """,
    """
    ALTER TABLE people ADD COLUMN left_time TEXT;
    CREATE INDEX people_by_left_time ON people (left_time) WHERE left_time IS NOT NULL;
    CREATE INDEX photos_by_quality ON photos (person, quality DESC);
    CREATE TABLE group_members (
        person TEXT REFERENCES people ON DELETE CASCADE,
        group_key TEXT,
        group_name TEXT NOT NULL,
        is_listed INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (person, group_key)
    ) WITHOUT ROWID;
    CREATE INDEX group_members_by_group ON group_members (group_key, group_name);
    CREATE TABLE list_members (
        person TEXT REFERENCES people ON DELETE CASCADE,
        list_name TEXT,
        path_digest BLOB,
        expires TEXT,
        PRIMARY KEY (person, list_name)
    ) WITHOUT ROWID;
    """,
    """
    ALTER TABLE list_members ADD COLUMN group_names TEXT;
    """,
    """
    ALTER TABLE changes ADD COLUMN actor TEXT;
    ALTER TABLE changes ADD COLUMN operation INTEGER;
    ALTER TABLE changes ADD COLUMN details TEXT;
    CREATE INDEX changes_by_operation ON changes (operation) WHERE operation IS NOT NULL;
    """,
    """
    CREATE TABLE group_renames (old_key TEXT, new_key TEXT, PRIMARY KEY (old_key, new_key)) WITHOUT ROWID;
    """,
]

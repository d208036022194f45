"""Which embedder produced the scores of each range of stored events, in `history.db`."""

from facestream.storage.database import Database


class EmbedderLog:
    """The events before the first entry are from a format 1 embedder, whose id is empty."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_embedder_id(self, seq: int | None = None) -> str:
        """Return the id of the embedder for the event `seq`, or the latest id if `seq` is None."""
        row = self._database.connection.execute(
            "SELECT id FROM embedders WHERE ?1 IS NULL OR after_seq < ?1 ORDER BY after_seq DESC LIMIT 1",
            (seq,),
        ).fetchone()
        return row[0] if row else ""

    def record_embedder_id(self, embedder_id: str, after_seq: int) -> None:
        """Record that the events after `after_seq` are from `embedder_id`."""
        if embedder_id != self.get_embedder_id():
            with self._database.begin_transaction() as connection:
                connection.execute("REPLACE INTO embedders VALUES (?, ?)", (after_seq, embedder_id))

"""A run's log for TensorBoard."""

from pathlib import Path

from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from tensorboard.compat.proto.event_pb2 import Event, SessionLog


def logger_from(folder: Path, steps: int) -> Logger:
    """TensorBoard drops whatever a crashed stretch logged after `steps`."""
    log = TensorBoardOutputFormat(str(folder))
    assert log.writer.file_writer is not None
    log.writer.file_writer.add_event(Event(session_log={"status": SessionLog.START}), steps + 1)
    return Logger(str(folder), [log])

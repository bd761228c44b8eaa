"""StreamExecutionEnvironment, with its settings and sources."""

import enum
import functools
from typing import Any, Self

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.dataset import lowering, refusal
from flowlaw.spec.frontends.flink import files, types
from flowlaw.spec.frontends.flink.functions import Inert
from flowlaw.spec.frontends.flink.jobs import FlinkJob
from flowlaw.spec.frontends.flink.streams import NO_CONNECTORS, DataStream, unchanged
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.ir import plan

_MODE, _PARALLELISM = "execution.runtime-mode", "parallelism.default"
# They steer how a job is deployed and recovers.
_WITHOUT_EFFECT = """
    add_classpaths add_jars add_python_archive add_python_file close disable_operator_chaining
    enable_changelog_state_backend enable_checkpointing register_slot_sharing_group
    set_buffer_timeout set_default_savepoint_directory set_max_parallelism set_python_executable
    set_python_requirements set_restart_strategy set_state_backend set_stream_time_characteristic
""".split()

RuntimeExecutionMode = enum.Enum("RuntimeExecutionMode", "STREAMING BATCH AUTOMATIC")
CheckpointingMode = enum.Enum("CheckpointingMode", "EXACTLY_ONCE AT_LEAST_ONCE")
TimeCharacteristic = enum.Enum("TimeCharacteristic", "ProcessingTime IngestionTime EventTime")


class Configuration:
    def __init__(self) -> None:
        self._settings: dict[str, Any] = {}

    def set_string(self, key: str, value: Any) -> Self:
        self._settings[key] = value
        return self

    def get_string(self, key: str, default_value: Any) -> Any:
        return self._settings.get(key, default_value)

    set_integer = set_boolean = set_float = set_string
    get_integer = get_boolean = get_float = get_string


class StreamExecutionEnvironment:
    def __init__(self, job: FlinkJob) -> None:
        self._job, self._session = job, job.session

    @staticmethod
    def get_execution_environment(configuration: Any = None) -> "StreamExecutionEnvironment":
        environment = StreamExecutionEnvironment(FlinkJob(RUNNING.get()))
        if configuration is not None:
            environment.configure(configuration)
        return environment

    get_execution_environment.__func__.lowers = True  # type: ignore[attr-defined]

    @lowering
    def configure(self, configuration: Configuration) -> None:
        if mode := configuration.get_string(_MODE, None):
            self.set_runtime_mode(RuntimeExecutionMode[mode.upper()])
        if count := configuration.get_string(_PARALLELISM, None):
            self.set_parallelism(int(count))

    @lowering
    def set_runtime_mode(self, execution_mode: Any) -> Self:
        self._job.set_mode(is_streaming=execution_mode.name == "STREAMING")
        return self

    @lowering
    def set_parallelism(self, parallelism: int) -> Self:
        self._job.parallelism = parallelism
        return self

    def get_config(self) -> Inert:
        return Inert()

    get_checkpoint_config = get_config

    def _stream(self, records: plan.Plan, kind: types.TypeInformation) -> Any:
        step = records.step
        if self._job.parallelism == 1:
            records = plan.Repartition(records, "neighbours", plan.Shuffle(1), step=step)
        stream: DataStream[Any] = DataStream(self._session, records, self._job)
        stream._kind = kind
        return stream

    @lowering
    def from_collection(self, collection: Any, type_info: Any = None) -> Any:
        backend, step = self._session.backend, self._session.step("from_collection")
        given = backend.snapshot(collection if backend.lifter else list(collection))
        records: plan.Plan = plan.Records(given, step=step)
        if (kind := types.declared(type_info)) != types.PICKLED:
            records = plan.Map(records, functools.partial(types.adopted, kind), step=step)
            records = plan.Map(records, types.Coded(kind, False), step=step)
        return self._stream(records, kind)

    @lowering
    def from_source(
        self, source: Any, watermark_strategy: Any, source_name: str, type_info: Any = None
    ) -> Any:
        """PyFlink ignores a timestamp assigner that is given here."""
        step = self._session.step("from_source")
        if isinstance(source, files.NumberSequenceSource):
            numbers = plan.Records(list(range(source.start, source.end + 1)), step=step)
            return self._stream(numbers, types.Types.LONG())
        if not isinstance(source, files.FileSource):
            raise Refused(NO_CONNECTORS)
        return self._stream(source.lines(self._session.backend, step), types.Types.STRING())

    @lowering
    def read_text_file(self, file_path: str, charset_name: str = "UTF-8") -> Any:
        lines = files.StreamFormat.text_line_format(charset_name)
        return self.from_source(
            files.FileSource.for_record_stream_format(lines, file_path), None, ""
        )

    @lowering
    def execute(self, job_name: str | None = None) -> None:
        if not (self._job.sinks or self._job.unread):
            raise RuntimeError("the job has no operators to execute")
        self._job.run()

    add_source = refusal("StreamExecutionEnvironment", "add_source", NO_CONNECTORS)
    create_input = refusal("StreamExecutionEnvironment", "create_input", NO_CONNECTORS)
    execute_async = refusal("StreamExecutionEnvironment", "execute_async", "call execute instead")


for _name in _WITHOUT_EFFECT:
    setattr(StreamExecutionEnvironment, _name, unchanged)

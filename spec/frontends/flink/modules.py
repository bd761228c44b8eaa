"""Stand-ins for the modules of PyFlink. Each has every name, wherever PyFlink keeps it."""

from types import FunctionType, ModuleType
from typing import Any, NoReturn

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.flink import environment, files, functions, rows, streams, times, types
from flowlaw.spec.frontends.flink.windows import WindowedStream
from flowlaw.spec.python.redirection import Redirection

_CLASSES: list[type] = [
    *(streams.DataStream, streams.KeyedStream, streams.ConnectedStreams, WindowedStream),
    *(environment.StreamExecutionEnvironment, environment.Configuration),
    *(environment.RuntimeExecutionMode, environment.CheckpointingMode),
    *(environment.TimeCharacteristic, functions.Function, functions.RuntimeContext),
    *(types.Types, types.TypeInformation, rows.Row, rows.RowKind),
    *(times.Time, times.Duration, times.WatermarkStrategy, times.TimeWindow, times.CountWindow),
    *(times.TumblingEventTimeWindows, times.SlidingEventTimeWindows, times.EventTimeSessionWindows),
    *(times.CountTumblingWindowAssigner, times.CountSlidingWindowAssigner),
    *(files.FileSource, files.FileSink, files.StreamFormat, files.Encoder),
    files.NumberSequenceSource,
]
NAMES: dict[str, Any] = {
    **{cls.__name__: cls for cls in _CLASSES},
    **functions.INTERFACES,
    **dict.fromkeys(("OutputFileConfig", "RollingPolicy"), files.Settings),
}
_REASONS = {
    "State": functions.NO_STATE,
    "ProcessingTime": functions.NO_CLOCK,
    "Trigger": "only a window's default trigger is modelled",
    "OutputTag": "side outputs are not modelled",
    ".connectors": streams.NO_CONNECTORS,
    "pyflink.table": "only the DataStream API is modelled",
}


class _Module(ModuleType):
    """What it lacks may be imported and named in annotations, but not used."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return list(NAMES)
        if name.startswith("__"):
            raise AttributeError(name)
        return NAMES.get(name) or _Module(f"{self.__name__}.{name}")

    def __getitem__(self, _types: Any) -> Any:
        return self

    def __call__(self, *_arguments: Any, **_keywords: Any) -> NoReturn:
        why = next((f": {why}" for word, why in _REASONS.items() if word in self.__name__), "")
        raise Refused(f"{self.__name__} cannot be modelled{why}")

    __mro_entries__ = __call__


def _stand_in(value: Any) -> Any:
    if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "pyflink":
        return _Module(value.__name__)
    if isinstance(value, FunctionType | type) and str(value.__module__).startswith("pyflink."):
        return getattr(_Module(value.__module__), value.__name__)
    return None


IMPORTS = Redirection(("pyflink",), _Module, _stand_in)

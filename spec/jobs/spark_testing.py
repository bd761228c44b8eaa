NAMES: dict[str, object] = {}

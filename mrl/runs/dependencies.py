"""What a result depends on beside its settings: plugins, registered code and fighters.

A result records them under `depends_on`, as a hash for each of some names such as `plugin nim.py`,
`agent mine` or `fighter bot.py`.
"""

from collections.abc import Mapping

_PLUGIN = "plugin "


def changed(earlier: Mapping[str, str], now: Mapping[str, str]) -> str | None:
    """Names something that is no longer what earlier results depended on, if there is any.

    Plugins are compared by their text alone, so one may move or be renamed. One may also be added
    or left out, but not both, since the new one could have taken the other's place.
    """
    before, after = (
        {version: name for name, version in each.items() if name.startswith(_PLUGIN)}
        for each in (earlier, now)
    )
    lost = [name for version, name in before.items() if version not in after]
    names = lost if after.keys() - before.keys() else []
    names += [name for name, version in earlier.items() if now.get(name, version) != version]
    return f"another version of the {names[0]}" if names else None

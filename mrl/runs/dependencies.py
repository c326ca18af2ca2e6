"""Detects changes to the code that a result depends on: plugins, registered code and fighters.

A result's settings have an entry `depends_on`, which maps names such as `plugin nim.py`,
`agent mine` or `fighter bot.py` to hashes of their code.
"""

from collections.abc import Mapping

_PLUGIN = "plugin "


def changed(earlier: Mapping[str, str], now: Mapping[str, str]) -> str | None:
    """Compares two `depends_on` mappings, and describes a changed dependency or returns `None`.

    Plugins are compared by their source alone, so a plugin may be moved or renamed. Adding a plugin
    is allowed, and so is leaving one out. Doing both counts as a change, because the new plugin
    could have replaced the missing one.
    """
    before, after = (
        {version: name for name, version in each.items() if name.startswith(_PLUGIN)}
        for each in (earlier, now)
    )
    lost = [name for version, name in before.items() if version not in after]
    names = lost if after.keys() - before.keys() else []
    names += [name for name, version in earlier.items() if now.get(name, version) != version]
    return f"another version of the {names[0]}" if names else None

"""Process-wide machinery: worker pools, signal handling, plugins and compile-time accounting."""

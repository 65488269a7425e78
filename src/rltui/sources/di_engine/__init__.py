"""DI-engine runs, from its serial and its middleware pipeline. Each run's folder is one trial."""

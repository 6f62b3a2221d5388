"""The one name that the script inside a model stored by release 0.1.0 imports."""

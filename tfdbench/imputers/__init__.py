"""The plug-in interface."""

"""The presets. Each imputer says what they mean for it; all count steps, not seconds."""

PRESETS = {
    "smoke": "seconds per imputer; checks that the pipeline runs",
    "quick": "small models, minutes per imputer on a laptop CPU",
    "long": "models trained for longer, up to about an hour each",
    "paper": "the published sizes and schedules; meant for a GPU",
}
DEFAULT_PRESET = "quick"

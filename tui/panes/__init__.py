"""One file per pane of the watch screen."""

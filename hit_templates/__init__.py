"""Ready studies for `speechnorms init`."""

"""Finding ONVIF cameras and their streams. Every reply is untrusted."""

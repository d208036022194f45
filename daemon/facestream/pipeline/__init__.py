"""State machines between a frame and an event, without I/O, threads or clocks.

The service and `facestream identify` drive the same objects, and pass the current time in.
"""

"""Face detectors, and the strategies that apply them to photos and video frames."""

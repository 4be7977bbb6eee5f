"""From input partitions to one ordered stream of frames for each site: the site log, and watermarks."""

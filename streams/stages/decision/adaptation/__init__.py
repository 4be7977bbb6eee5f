"""The part of the deciding stage that learns each room's normal and sensitivity, and learns from verdicts."""

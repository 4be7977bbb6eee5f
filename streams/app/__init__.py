"""The worker: a Faust app that hosts the stages. Begin with agents.py."""

"""A site's lessons as plain data, and each room's model, built from them when it is needed."""

import math

import msgspec
import numpy as np

from models.adaptation import normal
from models.adaptation.lessons import MOST_LESSONS, Lesson, RoomModel
from models.detector.levels import STANDARD
from schemas.packing import Array
from schemas.times import DAY_S
from streams.stages.roster import Roster

LESSONS_PER_ROOM, LESSONS_PER_SITE = 16, 2000  # then the oldest nuisance goes
LESSON_LASTS_S = 180 * DAY_S
BORROWED_WEIGHT = 0.7
UNKNOWN_FIT = 0.7  # of a room that has no normal yet
LEAST_WEIGHT = 0.05
MOST_EXCURSIONS = 500  # more at once are no local nuisance, and asking a model about each would hold up alarms
MODELS_KEPT = 2 * MOST_EXCURSIONS


class SignatureRange(msgspec.Struct):
    """What an incident has shown."""

    least: list[float]
    most: list[float]
    at_floor: bool


class Pending(msgspec.Struct):
    """A verdict given before the room was calm. It teaches only when the whole of the excursion has been seen."""

    lesson: Lesson
    nodes: list[str]
    due_s: float


class Learned(msgspec.Struct):
    lessons: list[Lesson] = []  # the oldest first
    pending: dict[str, Pending] = {}  # by room
    unjudged: dict[str, SignatureRange] = {}  # by incident: warnings that closed by themselves
    days_due_s: float = math.inf  # no room's day ends before this
    turn: int = 0


class LessonStore:
    """Keeps the lessons within their limits, and says how much each counts for a room."""

    def __init__(self, lessons: list[Lesson], rooms: Roster, profiles: dict[str, int]) -> None:
        self.lessons, self._rooms, self._profiles = lessons, rooms, profiles
        self._models: dict[str, RoomModel | None] = {}
        self._columns: dict[int, tuple[list[Lesson], Array, Array, Array]] = {}

    def add(self, lesson: Lesson) -> None:
        self.lessons.append(lesson)
        self.lessons.sort(key=lambda each: each.time_s)
        for among, most in ((self.of(lesson.room), LESSONS_PER_ROOM), (self.lessons, LESSONS_PER_SITE)):
            if len(among) > most:
                self.remove([min((each for each in among if each is not lesson), key=lambda it: it.verdict == "fire")])
        self._forget_all_models()

    def remove(self, lessons: list[Lesson]) -> None:
        gone = set(map(id, lessons))
        self.lessons[:] = [lesson for lesson in self.lessons if id(lesson) not in gone]
        self._forget_all_models()

    def of(self, room: str) -> list[Lesson]:
        return [lesson for lesson in self.lessons if lesson.room == room]

    def next_expiry_s(self) -> float:
        return self.lessons[0].time_s + LESSON_LASTS_S if self.lessons else math.inf

    def weighted(self, room: str) -> list[tuple[Lesson, float]]:
        """The lessons of this room and its profile, each by how like the room is now to the room that it came from."""
        lessons, rooms, fires, normals = self._of_profile(self._profiles.get(room, STANDARD))
        if not lessons:
            return []
        own, fits = rooms == room, normal.fit(self._rooms["normal"]["normal"][self._rooms.slot(room)], normals)
        weights = np.where(own, np.nan_to_num(fits, nan=1), BORROWED_WEIGHT * np.nan_to_num(fits, nan=UNKNOWN_FIT))
        order = np.lexsort((-np.arange(len(own)), -weights.round(1), ~fires, ~own))
        chosen = order[weights[order] >= LEAST_WEIGHT][:MOST_LESSONS]
        return [(lessons[place], float(weights[place])) for place in chosen]

    def model(self, room: str) -> RoomModel | None:
        if room not in self._models:
            if len(self._models) >= MODELS_KEPT:
                del self._models[next(iter(self._models))]
            self._models[room] = None
            for lesson, weight in self.weighted(room):
                model = self._models[room] = self._models[room] or RoomModel(room)
                model.learn(lesson, weight)
        return self._models[room]

    def forget_model(self, room: str) -> None:
        self._models.pop(room, None)

    def _forget_all_models(self) -> None:
        self._models.clear()
        self._columns.clear()

    def _of_profile(self, profile: int) -> tuple[list[Lesson], Array, Array, Array]:
        if profile not in self._columns:
            lessons = [each for each in self.lessons if self._profiles.get(each.room, STANDARD) == profile]
            self._columns[profile] = (
                lessons,
                np.array([lesson.room for lesson in lessons], object),
                np.array([lesson.verdict == "fire" for lesson in lessons]),
                np.array([lesson.normal for lesson in lessons]),
            )
        return self._columns[profile]

"""Generated rooms for motion that was captured without one."""

from kinelm.data.rooms.furnishing import furnish_corpus, room_of
from kinelm.data.rooms.layout import furnish
from kinelm.data.rooms.room import Box, Room, Thing

__all__ = ["Box", "Room", "Thing", "furnish", "furnish_corpus", "room_of"]

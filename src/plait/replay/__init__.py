"""Running a stored thread through today's code, with the recorded replies and results. See docs/replay.md.

recording, redaction, files   a thread as plain data: read from storage, made fit to share, and as JSON
session, player               going through its steps with the engine's own loop, and comparing each
performing, stand_ins         one task: what runs live, and what models, tools and tasks give
older                         what can be worked out for threads that lack a task's notes
guards, store_view            keeping the code that runs live away from the outside world
likeness, reports             what counts as a difference, and how it is told
readiness                     whether today's code could resume the threads that are waiting
"""

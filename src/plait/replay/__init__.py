"""Running a stored thread through today's code, with the recorded replies and results. See docs/replay.md.

From the data inwards:

    recording, redaction, files   a thread as plain data: read from storage, made fit to share, and as JSON
    threads, session, sources     the replay of one thread, what it keeps track of, and the graph that it takes
    player, subgraphs, outside    going from step to step: in one graph, into another, and past inputs and edits
    stepping, unpacking           one step, which the engine's own loop takes
    performing                    one task: whether it runs live, and its questions
    stand_ins, task_results       what its models, tools and `@task` functions give
    older                         what can be worked out for threads that lack a task's notes
    guards, store_view            keeping the code that runs live away from the outside world
    comparing, likeness, reports  what counts as a difference, and how it is told
    readiness                     whether today's code could resume the threads that are waiting
"""

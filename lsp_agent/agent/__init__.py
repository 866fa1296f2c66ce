"""The agent: a loop that asks a model and carries out its calls, and the session in which that is recorded.

A session is a conversation. A turn answers one message of the user's. A step is one response and its calls.

    agent, loop, turn                       Start here: a turn from its start to its end
    dialogue, role, prompt, forms           What the model is asked, and as whom
    tool, toolbox                           What a tool is, and which of them an agent has
    calls, dispatcher, effects, on_disk     A call's way: read, ordered, guarded and carried out
    observers/, hooks/                      What happens between steps, and around calls
    events, progress, reasoning             What front ends are told
    session, view, reading                  What is stored, what of it is sent, and which files the model has seen
    context/, memory/                       Keeping within the model's window, and what outlasts a session
    archive, replay, export, undo           Going back to stored sessions
    aftermath                               Going on after a crash
    subagents                               The same loop, at work for another turn
"""

"""The backends behind ask_model.py. Each module uses only those above it.

turn       what goes into one turn of a model, what comes out, and how it can fail
transport  one HTTP request, with its retries
apis       each provider's request and reply
programs   claude, llm, or any command
"""

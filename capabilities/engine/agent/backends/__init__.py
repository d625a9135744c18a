"""The ways to reach a model. Each module uses only those above it.

turn       what goes into one turn of a model, what comes out, and how it can fail
transport  one HTTP request, with its retries
shapes     the request and the reply of each kind of API
apis       the providers: their addresses, keys and errors
programs   claude, llm, or any command
asking     one question to whichever backend --model names
"""

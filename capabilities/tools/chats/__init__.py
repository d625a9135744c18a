"""The parts of chat_log.py: `loading` reads an export by `whatsapp` or `records`; `filters` and `recall` choose."""

"""Lets a script in this folder import `capabilities.common`, without putting any further folder on the path.

A folder on the path would let a user's own email.py, beside the cards or in the checkout, shadow Python's.
"""

import os

__path__ = [os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]

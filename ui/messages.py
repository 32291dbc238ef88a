"""The core's messages in the dashboard's terms: a page never tells its user to pass a command-line option."""

import re

_REPLACEMENTS = {
    # `Question.__str__`, where a question has been stored as text.
    r" Use --.*\(in Python, the argument `\w+`\)\.": "",
    r"with --column HEADER=patient_id": "by giving it the role Patient id on Upload",
    r"with --column HEADER=site": "by giving it the role Site on Upload",
    r'use --column ".*=other"': "give it the meaning Other on Upload",
    r"with --layer \w+=[A-Z]+": "under Add more data on Upload",
}


def reword_options(message: str) -> str:
    for pattern, replacement in _REPLACEMENTS.items():
        message = re.sub(pattern, replacement, message)
    return message

"""Files last from one call to the next, and can be copied out. Usage: hello.py [BACKEND]"""

import sys

from llm_sandbox import SandboxSession

backend = sys.argv[1] if len(sys.argv) > 1 else "native"

with SandboxSession(backend=backend, lang="python") as session:
    session.run("open('answer.txt', 'w').write('42')")
    print(session.run("print(open('answer.txt').read())").stdout.strip())
    session.copy_from_runtime("answer.txt", "answer.txt")

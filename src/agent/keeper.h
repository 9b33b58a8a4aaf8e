/* `llm-sandbox-agent keep`: removes a container when the process that asked for it has died. */
#pragma once

/* `commands` are argument lists, each ended by an empty string. Returns an exit status. */
int keeper_main(char **commands);

/* Build with: cc hello.c $(pkg-config --cflags --libs llmsandbox) -o hello */
#include <llm_sandbox.h>

#include <stdio.h>
#include <string.h>

int main(void)
{
	const char *code = "print(6 * 7)";
	sbx_config *config = NULL;
	sbx_session *session = NULL;
	sbx_request *request = NULL;
	sbx_result *result = NULL;
	sbx_error err;
	int status = 1;

	if (sbx_config_new(&config, &err) < 0 ||
	    sbx_config_set(config, "default_timeout", "5s", &err) < 0 ||
	    sbx_session_new(&session, config, &err) < 0 || sbx_session_open(session, &err) < 0 ||
	    sbx_request_new_run(&request, code, strlen(code), &err) < 0 ||
	    sbx_session_call(&result, session, request, &err) < 0) {
		fprintf(stderr, "%s\n", err.message);
	} else {
		fputs(sbx_result_stdout(NULL, result), stdout);
		status = sbx_result_exit_code(result);
	}
	sbx_result_free(result);
	sbx_request_free(request);
	sbx_session_free(session);
	sbx_config_free(config);
	return status;
}

/* The public C API against real sandboxes, with the header's rules of ownership under test. */
#include "unit.h"

#include "llm_sandbox.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>

static sbx_request *shell(const char *command)
{
	sbx_request *request;

	assert_ok(sbx_request_new_shell(&request, command, NULL));
	return request;
}

static sbx_request *python(const char *code)
{
	sbx_request *request;

	assert_ok(sbx_request_new_run(&request, code, strlen(code), NULL));
	return request;
}

/* Frees the request first: a result must not depend on it. */
static sbx_result *call(sbx_session *session, sbx_request *request)
{
	sbx_result *result;
	sbx_error err;

	if (sbx_session_call(&result, session, request, &err) < 0)
		assert_string_equal(err.message, "");
	sbx_request_free(request);
	return result;
}

static void expect(sbx_result *result, sbx_termination termination, const char *output)
{
	assert_string_equal(sbx_result_stdout(NULL, result), output);
	assert_int_equal(sbx_result_termination(result), termination);
	sbx_result_free(result);
}

static int open_session(void **state)
{
	sbx_session *session;
	sbx_config *config;
	sbx_error err;

	assert_ok(sbx_config_new(&config, NULL));
	assert_ok(sbx_config_set(config, "max_output_bytes", "1K", NULL));
	assert_ok(sbx_config_put(config, "env", "GREETING", "hello", NULL));
	assert_ok(sbx_session_new(&session, config, NULL));
	sbx_config_free(config);
	if (sbx_session_open(session, &err) < 0)
		assert_string_equal(err.message, "");
	*state = session;
	return 0;
}

static int free_session(void **state)
{
	sbx_session_free(*state);
	return 0;
}

TEST(free_functions_accept_null)
{
	sbx_config_free(NULL);
	sbx_request_free(NULL);
	sbx_session_free(NULL);
	sbx_call_free(NULL);
	sbx_result_free(NULL);
	sbx_pool_free(NULL);
	sbx_screen_free(NULL);
}

TEST(bad_settings_have_their_own_codes)
{
	sbx_request *request;
	sbx_config *config;
	sbx_error err;

	assert_ok(sbx_config_new(&config, NULL));
	assert_int_equal(sbx_config_set(config, "nonsense", "1", &err), SBX_EOPTION);
	assert_int_equal(err.code, SBX_EOPTION);
	assert_has(err.message, "nonsense");
	assert_int_equal(sbx_config_set(config, "max_output_bytes", "-1", NULL), SBX_EINVAL);
	assert_int_equal(sbx_config_set(config, "max_output_bytes", "99999999999T", NULL),
	                 SBX_EINVAL);
	assert_int_equal(sbx_config_set(config, "backend", "other", NULL), SBX_EBACKEND);
	assert_int_equal(sbx_config_set(config, "lang", "other", NULL), SBX_ELANGUAGE);
	assert_int_equal(sbx_request_new_shell(&request, "", NULL), SBX_EEMPTY);
	sbx_config_free(config);
}

static void bytes_pass_both_ways(void **state)
{
	sbx_request *request =
		python("import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())");
	size_t size;

	assert_ok(sbx_request_set_stdin(request, "a\0\xff", 3, NULL));
	sbx_result *result = call(*state, request);
	assert_memory_equal(sbx_result_stdout(&size, result), "a\0\xff", 4);
	assert_int_equal(size, 3);
	assert_null(sbx_result_hint(result));
	sbx_result_free(result);
	expect(call(*state, shell("echo $GREETING; exit 3")), SBX_TERMINATION_EXITED, "hello\n");
}

static size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void a_request_keeps_only_its_last_input(void **state)
{
	static const char input[1 << 20];
	sbx_request *request = shell("cat");
	size_t before = heap_bytes();

	for (int i = 0; i < 16; i++)
		assert_ok(sbx_request_set_stdin(request, input, sizeof(input), NULL));
	assert_ok(sbx_request_set_stdin(request, "last", 4, NULL));
	assert_true(heap_bytes() < before + sizeof(input));
	expect(call(*state, request), SBX_TERMINATION_EXITED, "last");
}

static void files_are_written_listed_and_read(void **state)
{
	sbx_request *request;
	sbx_error err;

	assert_ok(sbx_request_new_write(&request, "a/b", "text", 4, NULL));
	sbx_result_free(call(*state, request));
	assert_ok(sbx_request_new_list(&request, ".", NULL));
	sbx_result *result = call(*state, request);
	assert_string_equal(sbx_result_file(result, 0), "a/b");
	assert_null(sbx_result_file(result, 1));
	sbx_result_free(result);

	assert_ok(sbx_request_new_read(&request, "a/b", NULL));
	result = call(*state, request);
	assert_string_equal(sbx_result_data(NULL, result), "text");
	sbx_result_free(result);

	assert_ok(sbx_request_new_read(&request, "missing", NULL));
	assert_int_equal(sbx_session_call(NULL, *state, request, &err), SBX_EIO);
	assert_int_equal(err.os_errno, ENOENT);
	sbx_request_free(request);
}

static void limits_are_results(void **state)
{
	sbx_request *request = shell("sleep 60");
	size_t size;

	assert_ok(sbx_request_set(request, "timeout", "20ms", NULL));
	expect(call(*state, request), SBX_TERMINATION_TIMEOUT, "");

	sbx_result *result = call(*state, shell("yes"));
	sbx_result_stdout(&size, result);
	assert_int_equal(size, 1024);
	assert_has(sbx_result_hint(result), "max_output_bytes");
	sbx_result_free(result);
}

static int refuse_output(void *context, sbx_stream stream, const char *data, size_t size)
{
	(void)context, (void)data;
	return stream == SBX_STREAM_STDOUT && size > 0;
}

static void a_callback_can_cancel(void **state)
{
	sbx_request *request = shell("echo first; sleep 60");

	sbx_request_set_output(request, refuse_output, NULL);
	expect(call(*state, request), SBX_TERMINATION_CANCELLED, "first\n");
}

static void polled_calls_take_turns_and_can_be_abandoned(void **state)
{
	sbx_request *slow = shell("sleep 60"), *quick = shell("echo next");
	sbx_call *first, *second;
	sbx_result *result;

	assert_ok(sbx_call_start(&first, *state, slow, NULL));
	assert_ok(sbx_call_start(&second, *state, quick, NULL));
	assert_false(sbx_call_wait(first, 20));
	assert_false(sbx_call_step(second));
	sbx_call_free(first);
	do
		assert_int_equal(poll(&(struct pollfd){sbx_call_fd(second), POLLIN, 0}, 1, 20000),
		                 1);
	while (!sbx_call_step(second));
	assert_ok(sbx_call_finish(&result, second, NULL));
	sbx_call_free(second);
	expect(result, SBX_TERMINATION_EXITED, "next\n");
	sbx_request_free(slow);
	sbx_request_free(quick);
}

static void *append_ten_lines(void *session)
{
	sbx_request *request;

	if (sbx_request_new_shell(&request, "mkdir turn && echo >>lines; rmdir turn", NULL) < 0)
		return NULL;
	for (int i = 0; i < 10; i++)
		sbx_session_call(NULL, session, request, NULL);
	sbx_request_free(request);
	return NULL;
}

static void threads_share_a_session(void **state)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		assert_ok(pthread_create(&threads[i], NULL, append_ten_lines, *state));
	for (int i = 0; i < 4; i++)
		assert_ok(pthread_join(threads[i], NULL));
	expect(call(*state, shell("wc -l <lines")), SBX_TERMINATION_EXITED, "40\n");
}

static void a_closed_session_refuses_calls_and_reopens_empty(void **state)
{
	sbx_request *request = shell("ls; touch file");
	char *info;

	assert_ok(sbx_session_call(NULL, *state, request, NULL));
	assert_ok(sbx_session_close(*state, NULL));
	assert_false(sbx_session_is_open(*state));
	assert_int_equal(sbx_session_call(NULL, *state, request, NULL), SBX_ESTATE);
	assert_ok(sbx_session_open(*state, NULL));
	expect(call(*state, request), SBX_TERMINATION_EXITED, "");
	assert_ok(sbx_session_info(&info, *state, NULL));
	assert_has(info, "\"native\"");
	free(info);
}

TEST(a_lease_is_clean_and_outlives_its_pool)
{
	sbx_session *leases[2];
	sbx_config *config;
	sbx_pool *pool;

	assert_ok(sbx_config_new(&config, NULL));
	assert_ok(sbx_config_set(config, "max_pool_size", "1", NULL));
	assert_ok(sbx_pool_new(&pool, config, NULL));
	sbx_config_free(config);
	for (int i = 0; i < 2; i++) {
		assert_ok(sbx_session_new_pooled(&leases[i], pool, NULL, NULL));
		assert_ok(sbx_session_open(leases[i], NULL));
		expect(call(leases[i], shell("ls; touch file")), SBX_TERMINATION_EXITED, "");
		if (i == 0)
			sbx_session_free(leases[i]);
	}
	sbx_pool_free(pool);
	expect(call(leases[1], python("print(1)")), SBX_TERMINATION_EXITED, "1\n");
	sbx_session_free(leases[1]);
}

TEST(a_process_is_fed_and_its_handle_outlives_the_session)
{
	sbx_request *request;
	sbx_call *waiting;
	sbx_result *result;

	assert_ok(sbx_request_new_start_shell(&request,
	                                      "read word; echo $word $TAIL; exec sleep 60", NULL));
	assert_ok(sbx_request_put_env(request, "TAIL", "there", NULL));
	result = call(*state, request);
	sbx_process *process = sbx_result_process(result, 0);
	assert_null(sbx_result_process(result, 1));
	sbx_result_free(result);

	assert_ok(sbx_request_new_process_write(&request, process, "hello\n", 6, NULL));
	sbx_result_free(call(*state, request));
	assert_ok(sbx_request_new_process_read(&request, process, NULL));
	assert_ok(sbx_request_set(request, "timeout", "none", NULL));
	expect(call(*state, request), SBX_TERMINATION_EXITED, "hello there\n");

	assert_ok(sbx_request_new_process_wait(&request, process, NULL));
	assert_ok(sbx_request_set(request, "timeout", "0", NULL));
	assert_int_equal(sbx_session_call(NULL, *state, request, NULL), SBX_ETIMEOUT);
	assert_ok(sbx_request_set(request, "timeout", "none", NULL));
	assert_ok(sbx_call_start(&waiting, *state, request, NULL));
	assert_ok(sbx_session_close(*state, NULL));
	assert_true(sbx_call_step(waiting));
	assert_ok(sbx_call_finish(&result, waiting, NULL));
	expect(result, SBX_TERMINATION_CANCELLED, "");
	sbx_call_free(waiting);

	sbx_session *first = *state;
	open_session(state);
	assert_int_equal(sbx_session_call(NULL, *state, request, NULL), SBX_EINVAL);
	sbx_session_free(first);
	sbx_request_free(request);
	assert_int_equal(sbx_process_id(process), 1);
	sbx_process_free(process);
}

TEST(errors_and_hints_name_their_options_and_no_users_text_does)
{
	sbx_result *result = call(*state, shell("yes"));
	sbx_config *config;
	sbx_error err;
	size_t offset;

	assert_string_equal(sbx_result_hint_option(&offset, result, 0), "max_output_bytes");
	assert_string_equal(sbx_result_hint(result) + offset, "max_output_bytes raises it.");
	assert_null(sbx_result_hint_option(NULL, result, 1));
	sbx_result_free(result);

	assert_ok(sbx_config_new(&config, NULL));
	assert_int_equal(sbx_config_set(config, "cpus", "{storage_dir}", &err), SBX_EINVAL);
	assert_has(err.message, "'{storage_dir}'");
	assert_string_equal(sbx_error_option(&offset, &err, 0), "cpus");
	assert_int_equal(offset, 0);
	assert_null(sbx_error_option(NULL, &err, 1));
	for (size_t i = 0; sbx_option_at(i); i++)
		if (sbx_option_at(i)->initial)
			assert_ok(sbx_config_set(config, sbx_option_at(i)->name,
			                         sbx_option_at(i)->initial, NULL));
	sbx_config_free(config);
}

static sbx_request *with(sbx_request *request, const char *option, const char *value)
{
	assert_ok(sbx_request_set(request, option, value, NULL));
	return request;
}

static int open_notebook(void **state)
{
	sbx_config *config;

	assert_ok(sbx_config_new(&config, NULL));
	assert_ok(sbx_config_set(config, "interactive", "true", NULL));
	assert_ok(sbx_config_set(config, "kernel_type", "python", NULL));
	assert_ok(sbx_config_set(config, "keep_processes", "true", NULL));
	assert_ok(sbx_session_new((sbx_session **)state, config, NULL));
	sbx_config_free(config);
	return sbx_session_open(*state, NULL);
}

TEST(each_interpreter_has_its_own_variables)
{
	const char *look = "import os; print(globals().get('x'), os.getcwd())";
	sbx_request *restart, *program = with(python("echo"), "lang", "bash");

	sbx_result_free(call(*state, python("x = 0")));
	sbx_result_free(
		call(*state, with(with(python("x = 15"), "interpreter", "15"), "workdir", "/tmp")));
	expect(call(*state, with(python(look), "interpreter", "15")), SBX_TERMINATION_EXITED,
	       "15 /tmp\n");
	assert_ok(sbx_request_new_restart(&restart, NULL));
	sbx_result_free(call(*state, with(restart, "interpreter", "15")));
	expect(call(*state, with(python(look), "interpreter", "15")), SBX_TERMINATION_EXITED,
	       "None /sandbox\n");
	expect(call(*state, python(look)), SBX_TERMINATION_EXITED, "0 /sandbox\n");

	assert_int_equal(sbx_request_set(program, "interpreter", "16", NULL), SBX_EINVAL);
	assert_int_equal(sbx_session_call(NULL, *state, with(program, "interpreter", "1"), NULL),
	                 SBX_EINVAL);
	sbx_request_free(program);
}

TEST(a_listing_beside_a_cell_can_name_directories)
{
	sbx_request *list, *cell = python("import time; time.sleep(600)");
	sbx_call *running;

	sbx_result_free(call(*state, shell("mkdir -p a/empty && touch a/file")));
	assert_ok(sbx_call_start(&running, *state, cell, NULL));
	assert_ok(sbx_request_new_list(&list, "a", NULL));
	assert_int_equal(sbx_session_call(NULL, *state, list, NULL), SBX_EDEADLOCK);
	sbx_result *result =
		call(*state, with(with(list, "beside", "true"), "directories", "true"));
	assert_string_equal(sbx_result_file(result, 0), "empty");
	assert_string_equal(sbx_result_file(result, 1), "file");
	assert_null(sbx_result_file(result, 2));
	sbx_result_free(result);
	sbx_call_free(running);
	sbx_request_free(cell);
}

/* In a session of its own. The flag shows which session has compiled the program. */
static sbx_result *run_c(const char *code, const char *flag, const sbx_result *compiled)
{
	sbx_request *request = python(code);
	sbx_session *session;
	sbx_config *config;

	assert_ok(sbx_config_new(&config, NULL));
	assert_ok(sbx_config_set(config, "lang", "c", NULL));
	assert_ok(sbx_config_add(config, "compile_flags", flag, NULL));
	assert_ok(sbx_session_new(&session, config, NULL));
	sbx_config_free(config);
	assert_ok(sbx_session_open(session, NULL));
	assert_ok(sbx_request_set(request, "compile_only", compiled ? "false" : "true", NULL));
	assert_ok(sbx_request_set_compiled(request, compiled, NULL));
	sbx_result *result = call(session, request);
	sbx_session_free(session);
	return result;
}

TEST(a_compiled_result_stands_in_only_for_its_own_source)
{
	const char *first = "int putchar(int); int main(void) { putchar('a' + N); }";
	const char *other = "int putchar(int); int main(void) { putchar('A' + N); }";
	sbx_result *compiled = run_c(first, "-DN=0", NULL);

	assert_string_equal(sbx_result_stdout(NULL, compiled), "");
	expect(run_c(first, "-DN=1", compiled), SBX_TERMINATION_EXITED, "a");
	expect(run_c(other, "-DN=1", compiled), SBX_TERMINATION_EXITED, "B");
	sbx_result_free(compiled);
}

#define IN_NOTEBOOK(test) cmocka_unit_test_setup_teardown(test, open_notebook, free_session)
#define IN_SESSION(test) cmocka_unit_test_setup_teardown(test, open_session, free_session)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(free_functions_accept_null),
		cmocka_unit_test(bad_settings_have_their_own_codes),
		IN_SESSION(bytes_pass_both_ways),
		IN_SESSION(a_request_keeps_only_its_last_input),
		IN_SESSION(files_are_written_listed_and_read),
		IN_SESSION(limits_are_results),
		IN_SESSION(a_callback_can_cancel),
		IN_SESSION(polled_calls_take_turns_and_can_be_abandoned),
		IN_SESSION(threads_share_a_session),
		IN_SESSION(a_closed_session_refuses_calls_and_reopens_empty),
		IN_SESSION(a_process_is_fed_and_its_handle_outlives_the_session),
		IN_SESSION(errors_and_hints_name_their_options_and_no_users_text_does),
		IN_NOTEBOOK(each_interpreter_has_its_own_variables),
		IN_NOTEBOOK(a_listing_beside_a_cell_can_name_directories),
		cmocka_unit_test(a_compiled_result_stands_in_only_for_its_own_source),
		cmocka_unit_test(a_lease_is_clean_and_outlives_its_pool),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* cmocka, after the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* src/base has its own. */
#undef fail

#define TEST(name) static void name(void **state __attribute__((unused)))
#define assert_ok(call) assert_int_equal(call, 0)
#define assert_has(text, part) assert_non_null(strstr(text, part))

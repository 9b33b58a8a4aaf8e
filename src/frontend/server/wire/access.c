/* Checks of the Authorization, Host and Content-Type headers. */
#include "frontend/server/wire/access.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

bool access_is_token(const char *given, const char *token)
{
	size_t given_size = given ? strlen(given) : 0, token_size = strlen(token);
	volatile size_t difference = given_size ^ token_size;

	for (size_t i = 0; i < given_size; i++)
		difference |= (unsigned char)(given[i] ^ token[i % token_size]);
	return difference == 0;
}

bool access_bears_token(const char *authorization, const char *token)
{
	static const char scheme[] = "Bearer ";

	if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
		return false;
	const char *given = authorization + strlen(scheme);
	return access_is_token(given + strspn(given, " "), token);
}

bool access_names_no_domain(const char *host)
{
	char name[INET6_ADDRSTRLEN + 1];
	struct in6_addr address;

	if (!host)
		return true; /* browsers always send it */
	bool bracketed = *host == '[';
	host += bracketed;
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(host, bracketed ? "]" : ":"), host);
	return strcasecmp(name, "localhost") == 0 ||
	       inet_pton(bracketed ? AF_INET6 : AF_INET, name, &address) == 1;
}

bool access_is_json(const char *content_type)
{
	return access_has_type(content_type, "application/json");
}

bool access_has_type(const char *content_type, const char *type)
{
	return content_type && strcspn(content_type, "; \t") == strlen(type) &&
	       strncasecmp(content_type, type, strlen(type)) == 0;
}

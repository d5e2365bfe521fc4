/*
 * slow_resolver.c
 *		A name resolver for upstream_lookup.pl, loaded with LD_PRELOAD.
 *
 * It answers every name itself. One that starts with "loopback" is 127.0.0.1, the lookup of one
 * that starts with "slow" never returns, and no other name exists.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

typedef int (*Resolver)(const char *, const char *, const struct addrinfo *, struct addrinfo **);

int
getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
			struct addrinfo **result)
{
	Resolver real = (Resolver) dlsym(RTLD_NEXT, "getaddrinfo");

	if (hints != NULL && (hints->ai_flags & AI_NUMERICHOST))
		return real(name, service, hints, result);
	while (name != NULL && strncmp(name, "slow", strlen("slow")) == 0)
		pause();
	if (name != NULL && strncmp(name, "loopback", strlen("loopback")) != 0 &&
		strcmp(name, "127.0.0.1") != 0)
		return EAI_NONAME;
	return real("127.0.0.1", service, hints, result);
}

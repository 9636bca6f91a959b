/* Loaded with LD_PRELOAD, it makes pulse pause where a busy machine or a slow disk might.
 * DELAY_MS is the longest pause, and DELAY_PERCENT how often there is one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int longest_ms, percent;

__attribute__((constructor)) static void choose(int count, char **words) {
    for (int at = 0; at < count && at < 4; at++) {
        const char *name = basename(words[at]);
        if (!strcmp(name, "pulse") || !strcmp(name, "pulse-shell") || !strcmp(name, "--pulse-role")) {
            longest_ms = atoi(getenv("DELAY_MS") ?: "0");
            percent = atoi(getenv("DELAY_PERCENT") ?: "0");
        }
    }
}

static void delay(void) {
    int error = errno;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    unsigned seed = now.tv_nsec; /* The two sides of a fork must not draw alike. */
    if (rand_r(&seed) % 100 < percent)
        usleep(1000 * (longest_ms - rand_r(&seed) % (longest_ms / 3 + 1)));
    errno = error;
}

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

int rename(const char *from, const char *to) { delay(); return REAL(rename)(from, to); }
int symlink(const char *target, const char *path) { delay(); return REAL(symlink)(target, path); }
int unlink(const char *path) { delay(); return REAL(unlink)(path); }
pid_t fork(void) { pid_t pid = REAL(fork)(); delay(); return pid; }

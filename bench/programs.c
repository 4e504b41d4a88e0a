/* The three programs of the overhead benchmark, picked by a macro. */
#define _GNU_SOURCE
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(COMPILER)
/* Does nothing, but names a release so that a shim can be installed for it. */
int main(int count, char **words) {
    if (count == 2 && strcmp(words[1], "--version") == 0) puts("Cuda compilation tools, release 13.0, V13.0.0");
    return 0;
}
#elif defined(FLOOR)
/* The least that any wrapper does. */
int main(int count, char **words) {
    (void)count;
    words[0] = FLOOR;
    execv(FLOOR, words);
    return 127;
}
#else
/* timer RUNS PROGRAM ARGUMENTS...: prints the shortest run in nanoseconds. */
int main(int count, char **words) {
    long shortest = -1;
    for (int runs = count > 2 ? atoi(words[1]) : 0; runs > 0; runs--) {
        struct timespec start, end;
        pid_t child;
        int status;
        clock_gettime(CLOCK_MONOTONIC, &start);
        if (posix_spawn(&child, words[2], NULL, NULL, words + 2, environ) || waitpid(child, &status, 0) < 0 || status) return 1;
        clock_gettime(CLOCK_MONOTONIC, &end);
        long taken = (end.tv_sec - start.tv_sec) * 1000000000L + end.tv_nsec - start.tv_nsec;
        if (shortest < 0 || taken < shortest) shortest = taken;
    }
    printf("%ld\n", shortest);
    return 0;
}
#endif

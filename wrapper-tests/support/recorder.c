/* Stands in for nvcc where the real one cannot show what it was given. It writes argv, environ and state. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern char **environ;

static void write_list(const char *name, char **items) {
    FILE *file = fopen(name, "w");
    for (; *items; items++) fwrite(*items, 1, strlen(*items) + 1, file);
    fclose(file);
}

int main(int count, char **words) {
    if (count == 2 && strcmp(words[1], "--version") == 0) puts("Cuda compilation tools, release 13.0, V13.0.0");
    char open_descriptors[16] = "", line[256];
    for (int descriptor = 0; descriptor < 15; descriptor++) open_descriptors[descriptor] = fcntl(descriptor, F_GETFD) < 0 ? '-' : 'o';
    write_list("argv", words);
    write_list("environ", environ);
    FILE *state = fopen("state", "w"), *status = fopen("/proc/self/status", "r"), *pid = fopen("pid", "w");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "SigBlk", 6) == 0 || strncmp(line, "SigIgn", 6) == 0) fputs(line, state);
    fputs(open_descriptors, state);
    fprintf(pid, "%d", getpid());
    return getenv("EXIT_WITH") ? atoi(getenv("EXIT_WITH")) : 0;
}

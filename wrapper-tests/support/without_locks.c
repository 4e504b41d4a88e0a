/* Runs a command as on a file system that has no locks: every call that takes or tests one fails with ENOLCK. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define FAIL_IF(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOLCK)
#define ALLOW_UNLESS(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0), ALLOW

int main(int count, char **words) {
    struct sock_filter steps[] = {
        LOAD(nr), FAIL_IF(SYS_flock), ALLOW_UNLESS(SYS_fcntl),
        LOAD(args[1]), FAIL_IF(F_OFD_GETLK), FAIL_IF(F_OFD_SETLK), FAIL_IF(F_OFD_SETLKW), ALLOW,
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (count > 1 && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        execvp(words[1], words + 1);
    perror("without_locks");
    return 126;
}

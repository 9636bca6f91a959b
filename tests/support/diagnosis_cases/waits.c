/* Ways to wait that only C reaches. The first argument chooses one. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static int listener(void) {
    struct sockaddr_in any_port = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(fd, (void *)&any_port, sizeof any_port) || listen(fd, 1)) exit(1);
    return fd;
}

static void *await_condition(void *unused) {
    pthread_mutex_lock(&mutex);
    pthread_cond_wait(&never, &mutex);
    return unused;
}

static void epoll_on(int first, int second) {
    struct epoll_event event = {EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, first, &event);
    epoll_ctl(set, EPOLL_CTL_ADD, second, &event);
    epoll_wait(set, &event, 1, -1);
}

static int timer(void) {
    struct itimerspec later = {.it_value = {30}};
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(fd, 0, &later, NULL);
    return fd;
}

static void accept_through_ring(void) {
    struct io_uring_params ring = {0};
    int fd = syscall(SYS_io_uring_setup, 1, &ring), access = PROT_READ | PROT_WRITE;
    if (fd < 0) exit(77);
    char *queue = mmap(NULL, 4096, access, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = mmap(NULL, 4096, access, MAP_SHARED, fd, IORING_OFF_SQES);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_ACCEPT, .fd = listener()};
    *(unsigned *)(queue + ring.sq_off.tail) = 1;
    syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
}

int main(int argc, char **argv) {
    const char *mode = argv[argc - 1];
    pthread_t thread;
    if (!strcmp(mode, "condition") || !strcmp(mode, "main-exits")) {
        pthread_create(&thread, NULL, await_condition, NULL);
        if (!strcmp(mode, "main-exits")) pthread_exit(NULL);
        pthread_join(thread, NULL);
    }
    if (!strcmp(mode, "epoll")) epoll_on(listener(), -1);
    if (!strcmp(mode, "timerfd")) epoll_on(timer(), -1);
    if (!strcmp(mode, "port-and-timerfd")) epoll_on(listener(), timer());
    if (!strcmp(mode, "io-uring")) accept_through_ring();
    if (!strcmp(mode, "ofd-lock")) {
        struct flock whole = {F_WRLCK};
        fcntl(open("data.lock", O_RDWR | O_CREAT, 0600), F_OFD_SETLKW, &whole);
        if (write(1, "held\n", 5) > 0) sleep(30);
    }
}

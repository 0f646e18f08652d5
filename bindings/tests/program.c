/* A C host: a model and a tool of its own, and each misuse that the header allows. It runs under valgrind. */
#include <assert.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "agentlib.h"

enum { AVAILABILITY = 1, GENERATE = 2, EXECUTE = 3, PATIENCE_MS = 120000 };

static atomic_int wakes;
static char unread[1 << 16];

static bool count_wake(int64_t context, void *zeros) {
    assert(context == 42 && memcmp(zeros, (char[64]){0}, 64) == 0);
    wakes++;
    return true;
}

static bool be_gone(int64_t context, void *zeros) {
    (void)context, (void)zeros;
    return false;
}

/* Sends JSON that is written with ' for ". */
static int say(uintptr_t bridge, const char *format, ...) {
    enum { SIZE = 2048 };
    char *json = (char *)agentlib_alloc(SIZE);
    va_list values;
    va_start(values, format);
    int length = vsnprintf(json, SIZE, format, values);
    va_end(values);
    for (char *quote = json; (quote = strchr(quote, '\''));) *quote = '"';
    int status = agentlib_send(bridge, (uint8_t *)json, length);
    agentlib_free((uint8_t *)json, SIZE);
    return status;
}

/* Reads up to the end of `text`, and returns the number of the last request before it. */
static long await(uintptr_t bridge, const char *text) {
    char *found;
    while (!(found = strstr(unread, text))) {
        uintptr_t length;
        uint8_t *messages = agentlib_pull(bridge, PATIENCE_MS, &length);
        if (!messages || length == 2 || strlen(unread) + length >= sizeof unread) {
            fprintf(stderr, "no %s in %s\n", text, unread);
            exit(1);
        }
        strncat(unread, (char *)messages, length);
        agentlib_free(messages, length);
    }
    long request = 0;
    for (char *at = unread; (at = strstr(at, "{\"request\":")) && at < found; at++) request = atol(at + 11);
    found += strlen(text);
    memmove(unread, found, strlen(found) + 1);
    return request;
}

static long await_turn(uintptr_t bridge) {
    say(bridge, "{'answer':%ld,'ok':null}", await(bridge, "\"callback\":1,"));
    return await(bridge, "\"callback\":2,");
}

static void start(uintptr_t bridge, const char *store) {
    say(bridge,
        "{'id':1,'do':'run.start','runner':1,'config':{'store':'%s','agent':{'name':'c','instructions':'',"
        "'tools':[{'name':'ping','description':'','schema':{'type':'object'},'execute':%d}]},'models':[{'platform':"
        "{'name':'c','context_tokens':4096,'tools':true,'availability':%d,'generate':%d}}]}}",
        store, EXECUTE, AVAILABILITY, GENERATE);
    await(bridge, "{\"id\":1,\"ok\":");
    say(bridge, "{'id':2,'do':'run.send','runner':1,'text':'Ping'}");
}

static void a_tool_is_called(const char *store) {
    uintptr_t bridge = agentlib_open(count_wake, 42);
    start(bridge, store);
    long turn = await_turn(bridge);
    say(bridge, "{'answer':%ld,'item':{'call':{'name':'ping','arguments':{}}}}", turn);
    say(bridge, "{'answer':%ld,'ok':null}", turn);
    say(bridge, "{'answer':%ld,'ok':'pong'}", await(bridge, "\"callback\":3,"));
    turn = await_turn(bridge);
    await(bridge, "\"output\":\"pong\"");
    say(bridge, "{'answer':%ld,'item':{'delta':'Done'}}", turn);
    say(bridge, "{'answer':%ld,'ok':null}", turn);
    await(bridge, "\"stop\":\"end_turn\",\"text\":\"Done\"");
    say(bridge, "{'id':3,'do':'run.close','runner':1}");
    await(bridge, "{\"id\":3,\"ok\":null}");
    assert(wakes > 0);
    agentlib_close(bridge);
}

static void closing_in_mid_turn_is_clean(const char *store) {
    uintptr_t bridge = agentlib_open(count_wake, 42), length = 1;
    start(bridge, store);
    long turn = await_turn(bridge);
    for (int piece = 0; piece < 50; piece++) say(bridge, "{'answer':%ld,'item':{'delta':'word '}}", turn);
    agentlib_close(bridge);
    int before = wakes;
    agentlib_close(bridge);
    assert(say(bridge, "{'answer':%ld,'ok':null}", turn) == AGENTLIB_CLOSED);
    assert(!agentlib_pull(bridge, PATIENCE_MS, &length) && length == 0);
    nanosleep(&(struct timespec){.tv_sec = 2}, NULL);
    assert(wakes == before);
}

static void misuse_is_refused(void) {
    uintptr_t bridge = agentlib_open(NULL, 0), length;
    uint8_t *none = agentlib_pull(bridge, 0, &length);
    assert(length == 2 && memcmp(none, "[]", 2) == 0);
    agentlib_free(none, length);
    assert(agentlib_send(bridge, NULL, 9) == AGENTLIB_OK);
    await(bridge, "{\"id\":null,\"error\":{\"kind\":\"invalid\"");
    assert(agentlib_send(bridge, (uint8_t *)"", UINTPTR_MAX) == AGENTLIB_TOO_LARGE);
    assert(!agentlib_pull(bridge, 0, NULL) && !agentlib_alloc(0) && !agentlib_alloc(UINTPTR_MAX));
    agentlib_free(NULL, 9);
    agentlib_close(0);
    agentlib_close(bridge);
}

static void a_host_that_is_gone_closes_its_bridge(void) {
    uintptr_t bridge = agentlib_open(be_gone, 0);
    while (say(bridge, "{}") == AGENTLIB_OK) nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    agentlib_close(bridge);
}

int main(int count, char **arguments) {
    assert(count == 2);
    a_tool_is_called(arguments[1]);
    closing_in_mid_turn_is_clean(arguments[1]);
    misuse_is_refused();
    a_host_that_is_gone_closes_its_bridge();
    puts("the C program passed");
}

/* verbs.h marks an extended context with an all-ones pointer, and finds its start from a member. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct context { int descriptor; void *mark; };
struct extended { int (*query)(void); size_t size; struct context context; };

static int query(void) { return 42; }

static struct extended *extended_of(struct context *context) {
    if (context->mark != (void *)UINTPTR_MAX) return NULL;
    return (struct extended *)((uint8_t *)context - offsetof(struct extended, context));
}

int main(void) {
    volatile uintptr_t ones = ~(uintptr_t)0;
    struct extended whole = {query, sizeof whole, {3, NULL}};
    struct context *volatile member = &whole.context;
    struct extended *found;
    whole.context.mark = (void *)ones;
    found = extended_of(member);
    if (found == &whole && found->query() == 42) return 0;
    printf("the struct around a member was %s\n", found ? "found at the wrong address" : "not recognised");
    return 1;
}

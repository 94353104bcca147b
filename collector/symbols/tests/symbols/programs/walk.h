struct node {
    struct node *next;
    volatile long tag;
    long value;
};

static inline long tag_of(struct node *node) { return node->tag; }

static inline long scaled(struct node *node, int scale) { return tag_of(node) * scale; }

// Posts transfers to accounts that are reached through an array of pointers.
#include "common.h"

enum { ACCOUNTS = 1 << 21, TRANSFERS = 1 << 22 };
typedef struct { uint64_t balance, seal, history[6]; } Account;
typedef struct { uint32_t account, amount; } Transfer;

__attribute__((noinline)) static uint64_t post(Account *const *accounts, const Transfer *first, const Transfer *end) {
    uint64_t seals = 0;
    for (const Transfer *transfer = first; transfer != end; transfer++) {
        Account *account = accounts[transfer->account];
        account->balance += transfer->amount;
        account->seal = digest(account->seal + account->balance, 20);
        seals ^= account->seal;
    }
    return seals;
}

int main(void) {
    Account *all = aligned_alloc(64, ACCOUNTS * sizeof *all), **accounts = malloc(ACCOUNTS * sizeof *accounts);
    Transfer *transfers = malloc(TRANSFERS * sizeof *transfers);
    for (size_t i = 0; i < ACCOUNTS; i++) {
        all[i] = (Account){.balance = i};
        accounts[i] = &all[i * 40503 % ACCOUNTS];
    }
    for (size_t i = 0; i < TRANSFERS; i++) transfers[i] = (Transfer){next_random() % ACCOUNTS, i % 100};
    double start = now();
    finish(post(accounts, transfers, transfers + TRANSFERS), start);
    return 0;
}

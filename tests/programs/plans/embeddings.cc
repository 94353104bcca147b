// Scores rows of an embedding table against a query.
#include "common.h"
#include <vector>

class Embeddings {
public:
    static constexpr size_t WIDTH = 64, ROWS = 1 << 20;

    Embeddings() : weights_(ROWS * WIDTH) {
        for (size_t i = 0; i < weights_.size(); i++) weights_[i] = i % 13;
    }

    __attribute__((noinline)) double score(const std::vector<uint32_t> &tokens, const std::vector<float> &query) const {
        double total = 0;
        for (size_t i = 0; i < tokens.size(); ++i) {
            const float *row = &weights_[tokens[i] * WIDTH];
            float dot = 0;
            for (size_t j = 0; j < WIDTH; ++j) dot += row[j] * query[j];
            total += dot;
        }
        return total;
    }

private:
    std::vector<float> weights_;
};

int main() {
    Embeddings table;
    std::vector<uint32_t> tokens(1 << 21);
    for (auto &token : tokens) token = next_random() % Embeddings::ROWS;
    double start = now();
    finish(table.score(tokens, std::vector<float>(Embeddings::WIDTH, 0.5f)), start);
}

// Sums a potential over particles that are visited in a shuffled order.
#include "common.h"
#include <cmath>
#include <vector>

struct Particle { double x, y, z, charge; };

__attribute__((noinline)) static double energy(const std::vector<Particle> &particles, const std::vector<uint32_t> &order) {
    double total = 0;
    for (uint32_t id : order) {
        const Particle &particle = particles[id];
        double distance = std::sqrt(particle.x * particle.x + particle.y * particle.y + particle.z * particle.z);
        total += particle.charge * std::exp(-distance) * std::cos(distance) / (1 + distance);
    }
    return total;
}

int main() {
    std::vector<Particle> particles(1 << 23);
    std::vector<uint32_t> order(1 << 22);
    for (size_t i = 0; i < particles.size(); i++) particles[i] = {i % 7 * 0.01, i % 5 * 0.02, 0.1, 1.0};
    for (auto &id : order) id = next_random() % particles.size();
    double start = now();
    finish(energy(particles, order), start);
}

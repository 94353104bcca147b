import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Random;

/** {@code java Routes SEARCHES}: shortest paths in a random graph, with the usual collections. */
public final class Routes {
    private static final int TOWNS = 50_000;

    private record Road(int town, long length) {}

    private Routes() {}

    private static Map<Integer, Long> distances(List<List<Road>> roads, int start) {
        Map<Integer, Long> settled = new HashMap<>();
        PriorityQueue<Road> frontier = new PriorityQueue<>(Comparator.comparingLong(Road::length));
        frontier.add(new Road(start, 0));
        while (!frontier.isEmpty()) {
            Road nearest = frontier.poll();
            if (settled.putIfAbsent(nearest.town(), nearest.length()) != null) continue;
            for (Road road : roads.get(nearest.town())) {
                if (!settled.containsKey(road.town())) {
                    frontier.add(new Road(road.town(), nearest.length() + road.length()));
                }
            }
        }
        return settled;
    }

    public static void main(String[] arguments) {
        Random random = new Random(1);
        List<List<Road>> roads = new ArrayList<>();
        for (int town = 0; town < TOWNS; town++) {
            roads.add(random.ints(5, 0, TOWNS).mapToObj(to -> new Road(to, 1 + to % 97)).toList());
        }
        long total = 0;
        for (int search = 0; search < Integer.parseInt(arguments[0]); search++) {
            total += distances(roads, search).values().stream().mapToLong(Long::longValue).sum();
        }
        System.out.println(total);
    }
}

// Short problems with their tests, as coding benchmarks have them. Each is a program of its own.
import java.util.*;

class Solution {
    public List<Integer> runningGaps(List<Integer> values) {
        List<Integer> gaps = new ArrayList<>();
        for (int i = 1; i < values.size(); i++) gaps.add(values.get(i) - values.get(i - 1));
        return gaps;
    }
}

public class Main {
    public static void main(String[] args) {
        Solution s = new Solution();
        List<Boolean> passed = Arrays.asList(
            s.runningGaps(Arrays.asList(1, 4, 9)).equals(Arrays.asList(3, 5)),
            s.runningGaps(List.of(7)).isEmpty());
        if (passed.contains(false)) throw new AssertionError();
        System.out.println(NUMBER);
    }
}
// The next program
import java.util.*;
import java.util.stream.*;

class Solution {
    public String initials(String name) {
        return Arrays.stream(name.split(" ")).filter(word -> !word.isEmpty())
            .map(word -> word.charAt(0) + ".").collect(Collectors.joining());
    }
}

public class Main {
    public static void main(String[] args) {
        Solution s = new Solution();
        List<Boolean> passed = Arrays.asList(
            Objects.equals(s.initials("grey  sea lion"), "g.s.l."), s.initials("").isEmpty());
        if (passed.contains(false)) throw new AssertionError();
        System.out.println(NUMBER);
    }
}
// The next program
import java.util.*;

class Solution {
    public Map<Character, Integer> tally(String text) {
        Map<Character, Integer> counts = new HashMap<>();
        for (char letter : text.toCharArray()) counts.put(letter, counts.getOrDefault(letter, 0) + 1);
        return counts;
    }
}

public class Main {
    public static void main(String[] args) {
        if (!new Solution().tally("aba").equals(Map.of('a', 2, 'b', 1))) throw new AssertionError();
        System.out.println(NUMBER);
    }
}

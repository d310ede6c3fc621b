import java.util.logging.Level;
import java.util.logging.Logger;

/** Fails unless Java gives the teams' loggers the levels of the merged file. */
public class Levels {
    public static void main(String[] arguments) {
        boolean isFine = Logger.getLogger("tenant.team-a.orders.Job").isLoggable(Level.FINE);
        boolean isQuiet = !Logger.getLogger("tenant.team-b.Job").isLoggable(Level.INFO);
        System.exit(isFine && isQuiet ? 0 : 1);
    }
}

// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_BRIDGE_H
#define WSN_BRIDGE_H

#include "ns3/wsn-settings.h"

namespace ns3::wsn
{

/**
 * The network as Python sees it. This header includes none of ns-3, so that cppyy loads it quickly.
 *
 * Times are nanoseconds of simulation time, and lists of numbers cross as the bytes of 64-bit
 * integers. The simulator returns to Python instead of calling it, so no Python exception ever
 * crosses ns-3's stack. There is one simulator, and so one bridge at a time.
 */
class Bridge
{
  public:
    /// Some of the module's memory, valid until the next call of the bridge.
    struct View
    {
        long address;
        long bytes;
    };

    struct Rows
    {
        View frames, messages, journeys, intervals, wakeUps, receptions;
    };

    explicit Bridge(const Settings& settings);
    ~Bridge();
    Bridge(const Bridge&) = delete;
    Bridge& operator=(const Bridge&) = delete;

    // Building, in this order.
    void AddSensor(double xM, double yM, double zM, double batteryJ, double initialJ);
    /// For TSCH: each sensor's own slot, and then the last byte of each one's address.
    void SetCells(const char* numbers);
    void Build();
    void Capture(const char* pcapPath);
    void SetTxCurrentA(long powerDbm, double currentA);
    void SetTxPowerDbm(long node, long powerDbm);
    void SetDriftPpm(long node, double driftPpm);
    void SetNeighbors(long node, const char* neighbors, long count);
    /// A node's number in ns-3's NodeList.
    long GetNs3Id(long node) const;
    void Start();

    // What happens to the network. A time that has passed means at once.
    void Measure(long time, long sender, long receiver, long channel, double pdr, double rssiDbm);
    void Kill(long time, long node);
    void Cut(long time, long first, long second);
    /// Set the power that every sensor harvests.
    void Harvest(long time, double powerW);
    /// As Interferer has it.
    void Interfere(long time,
                   double xM,
                   double yM,
                   double zM,
                   double powerW,
                   long channels,
                   long period,
                   long onTime,
                   double chance);
    /// As Movement has them.
    void AddRandomWaypoints(long node,
                            double lowX,
                            double lowY,
                            double highX,
                            double highY,
                            double speed,
                            double pauseS);
    void AddWaypoint(long node, long after, double xM, double yM, double zM, bool jump);
    void ReadNs2(const char* path, const char* nodes, long count);
    /// Take note of a computed tree.
    void SetParents(const char* parents, long count);

    // What the agents do.
    void SetMode(long node, long mode);
    void SetPhase(long node, long phase);
    long Send(long node,
              long addressee,
              const char* payload,
              long size,
              long fragments,
              long scalars,
              long powerDbm,
              long port);
    long Route(long node,
               long destination,
               const char* payload,
               long size,
               long fragments,
               long scalars,
               long port);
    /// What a node knows of the tree: its parent, its depth and then its children.
    View GetRoutes(long node);
    void SetLoadA(long node, double currentA);
    /// Three doubles for each of so many nodes.
    View GetPositions(long first, long count);
    double GetEnergyJ(long node) const;
    double GetNetworkEnergyJ(long nodes) const;
    double GetEnergyLeftJ(long node) const;
    long GetHopTime() const;
    /// Whether an agent's message is still under way, or an event still unread.
    bool IsBusy() const;

    // The global schedule.
    /// Put off upkeep windows if the network is quiet. Until it is, each step towards that ends
    /// Run.
    bool BeginCall();
    void BeginSlot(long service, bool acknowledged, long silentRounds, long rounds);
    /// @p numbers are the @p receivers, and then the start of each round from now.
    void AddTransfer(long sender,
                     const char* payload,
                     long size,
                     long fragments,
                     long scalars,
                     long window,
                     long receivers,
                     const char* numbers);
    /// Return whether there are events to read.
    bool EndSlot();
    /// Whether an upkeep window has fallen due in this call.
    bool IsOverdue() const;
    void EndCall();

    // Calls that nodes decide locally, as CallLayer has them.
    long Enter(long node, long call, long tag, const char* name, long size);
    void Post(long node,
              long part,
              long chunk,
              long to,
              const char* payload,
              long size,
              long fragments,
              long scalars,
              bool more,
              bool repaired);
    /// Expect a message of each of some peers. Return whether there is nothing to wait for.
    bool Expect(long node, long part, long chunk, const char* peers, long count, bool leave);
    void Return(long node);

    /// Simulate up to @p until, or until Python is needed. Return the size of the report, which
    /// lies at GetReportAddress and moves only when it is longer than ever before.
    /// Or pause, and return PAUSED or CHUNK_FULL: the next Run then goes on as if it had not.
    long Run(long until);
    static constexpr long PAUSED = 0;
    static constexpr long CHUNK_FULL = -1;
    /// Have Run return PAUSED at @p time.
    void PauseAt(long time);
    long GetReportAddress() const;

    // The rows of wsn-rows.h since ClearRows, and the totals.
    Rows GetRows() const;
    void ClearRows();
    View GetTimes();
    View GetTraffic();
    View GetLinks();
    /// Each sensor's parent, or -1; and the pairs of nodes that have found each other.
    View GetParents();
    View GetDiscovered();
    /// The StepRows of an idle wake-up.
    View GetWakeUp();
    /// Three doubles for each sensor: the joules harvested, spilled and left.
    View GetCharges();
    /// When each sensor first joined, or -1.
    View GetJoinTimes();
    /// The share of the agents' broadcasts that collided at their addressees; NaN without any.
    double GetCollidedShare() const;
    /// The events that ns-3 has run.
    long CountEvents() const;
    /// Book everything up to now. Return whether a pcap file, if any, was written whole.
    bool Finish();

  private:
    struct Private;
    Private* m_private;
};

} // namespace ns3::wsn

#endif // WSN_BRIDGE_H

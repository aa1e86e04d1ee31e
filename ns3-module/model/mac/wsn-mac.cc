// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-mac.h"

namespace ns3::wsn
{

NS_OBJECT_ENSURE_REGISTERED(Mac);

TypeId
Mac::GetTypeId()
{
    static TypeId tid = TypeId("ns3::wsn::Mac")
                            .SetParent<Object>()
                            .SetGroupName("Wsn")
                            .AddTraceSource("Outcome",
                                            "A frame for an addressee is done with.",
                                            MakeTraceSourceAccessor(&Mac::m_outcomeTrace),
                                            "ns3::wsn::Mac::OutcomeCallback");
    return tid;
}

void
Mac::BeginSetUp()
{
    m_settingUp = true;
    OnPhase();
}

void
Mac::EndSetUp()
{
    m_settingUp = false;
    OnPhase();
}

void
Mac::SetPhase(Phase phase)
{
    m_phase = phase;
    OnPhase();
}

} // namespace ns3::wsn

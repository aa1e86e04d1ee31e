// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_CAPTURE_H
#define WSN_CAPTURE_H

#include "ns3/pcap-file-wrapper.h"
#include "ns3/wsn-medium.h"

namespace ns3::wsn
{

/// Writes every frame on the air to a pcap file: with its channel and ASN if frames have one.
class Capture
{
  public:
    Capture(const std::string& path, Medium& medium, bool slotted);

    /// Return whether the file was written whole.
    bool Close();

  private:
    void Write(const Transmission& frame);

    Ptr<PcapFileWrapper> m_file{CreateObject<PcapFileWrapper>()};
    const bool m_slotted;
};

} // namespace ns3::wsn

#endif // WSN_CAPTURE_H
